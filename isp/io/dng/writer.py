"""Writes a mosaic or camera RGB as a DNG, with the corrections that are still pending."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from isp.engine.plan import Plan
from isp.errors import OutputError
from isp.grid.cfa import ORDERS
from isp.grid.fields import Periodic
from isp.grid.masks import SiteMask
from isp.grid.region import Region
from isp.io import exif, tiff
from isp.io.dng import encoder, opcodes, private_data, profile_tags
from isp.io.dng.tags import CFA_PHOTOMETRIC, LINEAR_PHOTOMETRIC, Tag
from isp.model.metadata import Domain, Metadata
from isp.model.sensor import Levels
from isp.ops import Gain, Offset, Op
from isp.ops.point import Quantise

WHITE = 65535
# TIFF types by the start of a tag's name. The rest are signed rationals.
TYPES = {
    "B": ("DNG", "CFAPattern", "CFAPlaneColor"),
    "H": ("CFA", "BlackLevelRepeatDim", "CalibrationIlluminant"),
    "I": (
        "WhiteLevel",
        "DefaultCrop",
        *(f"Profile{t}{p}" for t in ("HueSatMap", "LookTable") for p in ("Dims", "Enc")),
    ),
    "f": ("Profile",),
    "d": ("NoiseProfile",),
    "2I": ("BlackLevel", "AsShotNeutral", "DefaultScale"),
}


def write(plan: Plan, path: Path, capture: exif.Tags) -> None:
    meta = plan.meta
    if (
        meta.domain not in (Domain.CODES, Domain.MOSAIC, Domain.CAMERA_RGB)
        or meta.encoding.transfer
    ):
        raise OutputError(
            f"a DNG holds a mosaic or camera RGB, not {meta.domain.value}: try remosaic"
        )
    if meta.geometry.reframed and (meta.geometry.corrections or meta.capture.look.gain_table):
        raise OutputError(
            "corrections are pending that no longer fit: leave out crop, resize and orient"
        )
    finish, levels = _to_codes(plan)
    pixels = plan.render(*finish, Quantise(16, white=1))
    name = " ".join(capture.get(tag, "") for tag in (Base.Make, Base.Model)).strip() or "isp"
    bad = _bad_sites(meta)
    tags = _geometry(meta) | {
        "DNGBackwardVersion": (1, 3, 0, 0),
        "UniqueCameraModel": name,
        "BlackLevelRepeatDim": levels.black.shape[:2],
        "BlackLevel": np.broadcast_to(levels.black, (*levels.black.shape[:2], meta.channels)),
        "WhiteLevel": np.broadcast_to(levels.white, meta.channels),
        "BaselineExposure": meta.capture.baseline_exposure + np.log2(meta.encoding.exposure),
        "OpcodeList1": opcodes.join(_bad_pixels(meta, bad)),
        "OpcodeList2": opcodes.join(opcodes.write_shading(meta)),
        "OpcodeList3": opcodes.join(
            [correction.opcode for correction in meta.geometry.corrections]
        ),
        "DNGPrivateData": private_data.write(meta, bad),
    }
    tags |= profile_tags.write(meta)
    newer = any(name.startswith(("IlluminantData", "ColorMatrix3")) for name in tags)
    tags["DNGVersion"] = 1, 7 if meta.capture.look.gain_table else 6 if newer else 4, 0, 0
    if meta.noise:  # the shot term must be positive, and zeros would read as unknown
        tags["NoiseProfile"] = np.transpose(meta.noise).clip(1e-12)
    if meta.cfa is None and meta.channels == 1:  # tifffile writes LinearRaw in three planes alone
        raise OutputError("a monochrome frame needs demosaic before it can be written as a DNG")
    tiff.write(
        path,
        encoder.tiles(pixels),
        capture,
        [_entry(name, value) for name, value in tags.items() if value is not None],
        encoder.preview(pixels, levels, meta),
        shape=pixels.shape if meta.channels == 3 else meta.shape,
        dtype=pixels.dtype,
        tile=encoder.tile_shape(meta.shape),
        compression="jpeg",
        compressionargs={"lossless": True},
        bitspersample=16,
        photometric=CFA_PHOTOMETRIC if meta.cfa else LINEAR_PHOTOMETRIC,
        planarconfig="contig" if meta.channels == 3 else None,
        subfiletype=0,
    )


def _to_codes(plan: Plan) -> tuple[list[Op], Levels]:
    """Ops to the stored codes. White balance and exposure go back into tags, so nothing clips."""
    meta, levels = plan.meta, plan.meta.sensor.levels
    if not levels.identity:
        if levels.has_ops or levels.black_lines or not 1 < levels.white.max() <= WHITE:
            raise OutputError(
                "these sensor codes cannot be stored as they are: run black_level first"
            )
        return [], levels
    black = 0  # darktable and RawTherapee ignore the black level of LinearRaw
    if meta.cfa and (proxy := plan.proxy()):
        # Room below black, so that noise keeps its mean.
        lowest = float((proxy.pixels / meta.gain.at(proxy.grid)).min())
        black = round(np.clip(-2 * lowest * WHITE, 1024, 8192))
    ops: list[Op] = [
        Gain(meta.per_colour((WHITE - black) / meta.colour_gains)),
        Offset(Periodic.of_colours([black], None)),
    ]
    return ops, Levels(np.full((1, 1, 1), black, float), np.array([WHITE], float))


def _geometry(meta: Metadata) -> dict[str, Any]:
    crop = meta.geometry.crop or Region.whole(meta.shape)
    tags: dict[str, Any] = {
        "DefaultCropOrigin": (crop.left, crop.top),
        "DefaultCropSize": crop.shape[::-1],
        "DefaultScale": (
            max(meta.geometry.pixel_aspect, 1),
            max(1 / meta.geometry.pixel_aspect, 1),
        ),
    }
    if meta.cfa:
        tags |= {"CFARepeatPatternDim": meta.cfa.period, "CFAPattern": meta.cfa.tile}
        tags |= {"CFAPlaneColor": (0, 1, 2), "CFALayout": 1}
    return tags


def _bad_sites(meta: Metadata) -> SiteMask:
    """The listed and the missing samples, with a tile of the CFA's own period."""
    bad = meta.sensor.bad_sites(meta.shape)
    return bad if meta.cfa and bad.tile.shape[:2] == meta.cfa.period else bad.listed(meta.shape)


def _bad_pixels(meta: Metadata, bad: SiteMask) -> list[bytes]:
    # Other readers apply this opcode to Bayer alone, so only there is a tile worth spelling out.
    places = bad.listed(meta.shape).places if meta.cfa and meta.cfa.block == 1 else bad.places
    if not len(places) or not meta.cfa:
        return []
    phase = ORDERS.index(meta.cfa.order or "RGGB")
    body = struct.pack(">3I", phase, len(places), 0) + places.astype(">u4").tobytes()
    return [opcodes.Opcode("FixBadPixelsList", True, body).stored]


def _entry(name: str, value: Any) -> tuple[int, str | int, int, Any, bool]:
    """A tag as tifffile takes it."""
    if isinstance(value, bytes):
        return Tag[name], 1 if name == "DNGPrivateData" else 7, len(value), value, True
    if isinstance(value, str):
        return Tag[name], "s", 0, value.encode("ascii", "replace"), True
    kind, values = (
        next((k for k, starts in TYPES.items() if name.startswith(starts)), "2i"),
        np.ravel(value),
    )
    if kind[0] == "2":
        over = 1_000_000 if abs(values).max() < 2000 else 10_000
        pairs = [part for each in values.tolist() for part in (round(each * over), over)]
        return Tag[name], kind, len(values), pairs, True
    return (
        Tag[name],
        kind,
        len(values),
        (values if kind in "fd" else values.round().astype(int)).tolist(),
        True,
    )
