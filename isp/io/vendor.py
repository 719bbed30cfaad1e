"""Cameras' own raw formats, unpacked by LibRaw."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from isp.arrays import Floats
from isp.errors import InputError
from isp.grid.cfa import CFA, COLOURS
from isp.grid.region import Region
from isp.io import exif, vendor_exif
from isp.io.decoding import TIFF_STARTS, filter_refusal
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp.model.profile import Calibration, Profile
from isp.model.sensor import Defects, Levels

ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
PANASONIC_START = b"IIU\0"
CONTAINERS = (*TIFF_STARTS, PANASONIC_START, b"IIRO", b"IIRS", b"MMOR", b"II\x1a\0", b"\0MRM")
MAX_BYTES = 2**31
# LibRaw knows balanced mosaics of these makers alone. Asking it costs a pass over the pixels.
BALANCING_MAKERS = ("CANON", "NIKON", "PENTAX", "RICOH")


def is_container(start: bytes) -> bool:
    """Return whether a file that starts with these bytes has the signature of a maker's format."""
    named = start.startswith((*CONTAINERS, b"FUJIFILM")) or start[4:11] == b"ftypcrx"
    return named or _is_phase_one(start)


def read(path: Path, start: bytes, headerless: bool) -> Frame | None:
    """Read a vendor raw as sensor codes. Return None if LibRaw does not know it by its content.

    With `headerless`, a file that it knows only by its size counts too, unless it could be a dump.
    """
    import rawpy  # most runs read a DNG and never need it

    if path.stat().st_size >= MAX_BYTES:
        return None
    data, container = path.read_bytes(), is_container(start)
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(BytesIO(data))
        except rawpy.LibRawError as error:
            if container and not start.startswith(TIFF_STARTS):
                raise _damaged(error) from error
            return None
        guessed = not container and not _opens(rawpy, data + bytes(7))
        try:
            raw.unpack()
            # For a size that it knows, LibRaw guesses a mosaic's pattern and levels without a word.
            if guessed and not (headerless and _is_colour_picture(raw.raw_image)):
                return None
            return _frame(raw, start, vendor_exif.read(data, raw))
        except rawpy.LibRawError as error:
            if guessed:
                return None
            raise _damaged(error) from error


def _is_phase_one(start: bytes) -> bool:
    """Its header may follow a TIFF's, and has a letter for the compression before "Raw"."""
    return re.search(rb"IIII.waR|MMMMRaw", start[:40], re.DOTALL) is not None


def _is_colour_picture(codes: np.ndarray) -> bool:
    """Whether codes that LibRaw took for Kodak's YCbCr are that. A VGA dump has the same size."""
    if codes.ndim == 2:
        return False
    rgb = codes[::8, :, :3].astype(np.float32)
    # In a dump the bytes of a sample, or the colours of the CFA, alternate along a row.
    nearest, *further = (abs(rgb[:, lag:] - rgb[:, :-lag]).mean() for lag in range(1, 5))
    means = rgb.mean((0, 1))
    return bool(nearest < min(further) and means.min() > 0.1 * means.max())


def _opens(rawpy: Any, data: bytes) -> bool:
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(BytesIO(data))
        except rawpy.LibRawError:
            return False
    return True


def _damaged(error: Exception) -> InputError:
    cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
    return InputError(f"the raw is damaged, truncated or too new ({cause})")


def _frame(raw: Any, start: bytes, tags: exif.Tags) -> Frame:
    names, sizes = raw.color_desc.decode(), raw.sizes
    if set(names) != set(COLOURS) or raw.num_colors == 4:
        raise filter_refusal(names)
    codes, black = raw.raw_image_visible.copy(), np.array(raw.black_level_per_channel, float)
    cfa = None
    if codes.ndim == 3:
        codes, black = np.ascontiguousarray(codes[..., :3]), black[None, None, :3]
    elif raw.num_colors == 1:
        codes, black = codes[..., None], black[None, None, :1]
    elif codes.shape != (sizes.height, sizes.width):
        raise InputError("its photosites lie on a diagonal grid, which isp cannot develop")
    else:
        sites = _sites(raw, len(raw.raw_pattern))
        cfa = CFA.from_tile(np.array([COLOURS.index(name) for name in names])[sites])
        if not cfa.masks.any((0, 1)).all():
            raise InputError("LibRaw cannot make out its colour filter")
        codes, black = codes[..., None], black[sites][..., None]
    # The camera's own limit, where it gives a likely one, is where the sensor really clips.
    own = min((raw.camera_white_level_per_channel or [0])[:3])
    white = own if 0.75 * raw.white_level < own < raw.white_level else raw.white_level
    meta = Metadata(Domain.CODES, codes.shape[:2], codes.shape[2]).replace(
        cfa=cfa,
        cfa_source="tag",
        exif=tags,
        levels=Levels(black, np.array([white], float)),
        crop=_crop(sizes),
        pixel_aspect=sizes.pixel_aspect,
        orientation=ORIENTATIONS[sizes.flip & 7],
    )
    # LibRaw applies some of what it knows only when it develops, and rawpy does not pass it on.
    if _is_phase_one(start) and meta.channels == 1:
        codes = _corrected(raw, codes)
        meta = meta.replace(levels=Levels(white=np.array([white - black.max()])))
    elif start.startswith(PANASONIC_START) and cfa and not codes.all():
        zeros = codes[..., 0] == 0
        if _corrected(raw, codes)[zeros].any():  # in some of its encodings, 0 is just a value
            meta = meta.replace(defects=Defects(np.argwhere(zeros)))
    return Frame(codes, _with_colour(raw, meta))


def _sites(raw: Any, side: int) -> np.ndarray:
    """LibRaw's colour indices at the visible area's top left. `raw_colors` ignores wide margins."""
    top, left = raw.sizes.top_margin, raw.sizes.left_margin
    return np.array([[raw.raw_color(top + y, left + x) for x in range(side)] for y in range(side)])


def _corrected(raw: Any, codes: np.ndarray) -> np.ndarray:
    """The codes as LibRaw demosaicks them: less black, and with the maker's corrections."""
    import rawpy

    sites = _sites(raw, 2) if raw.num_colors > 1 else None  # developing discards the CFA
    # At half size each 2x2 cell becomes a pixel of four channels, with no interpolation.
    planes = raw.postprocess(
        half_size=True,
        four_color_rgb=True,
        output_color=rawpy.ColorSpace.raw,
        output_bps=16,
        gamma=(1, 1),
        no_auto_scale=True,
        no_auto_bright=True,
        user_flip=0,
    )
    if sites is None:
        return np.array(planes)
    corrected = np.empty_like(codes)
    for y, x in np.ndindex(2, 2):
        cells = corrected[y::2, x::2, 0]
        cells[...] = planes[: len(cells), : cells.shape[1], sites[y, x]]
    return corrected


def _with_colour(raw: Any, meta: Metadata) -> Metadata:
    gains = np.array(raw.camera_whitebalance[:3])
    if not (gains > 0).all():
        return meta.replace(profile=_profile(raw, np.ones(3)))
    if not np.ptp(gains) and (daylight := np.array(raw.daylight_whitebalance[:3])).all():
        # Balanced by gains that the file does not give, as a Nikon D1's amplifiers do.
        return meta.replace(neutral=np.ones(3), profile=_profile(raw, daylight / daylight[1]))
    if _is_balanced(raw, meta, gains):
        return meta.replace(neutral=np.ones(3), profile=_profile(raw, gains / gains[1]))
    return meta.replace(neutral=1 / gains, profile=_profile(raw, np.ones(3)))


def _is_balanced(raw: Any, meta: Metadata, gains: Floats) -> bool:
    """Whether the camera has applied `gains` already, as in small raws and multiple exposures."""
    make = str(meta.capture.exif.get(Base.Make, "")).upper()
    if meta.channels == 1 and make and not make.startswith(BALANCING_MAKERS):
        return False
    # Asked for the camera's white balance, LibRaw then uses equal gains.
    raw.dcraw_process(half_size=True, use_camera_wb=True)
    return not np.ptp(raw.auto_whitebalance[:3])


def _profile(raw: Any, applied_gains: Floats) -> Profile | None:
    if abs(np.linalg.det(matrix := raw.rgb_xyz_matrix[:3].astype(float))) > 1e-6:
        return Profile((Calibration(camera_from_xyz=matrix, unit=np.diag(applied_gains)),))
    embedded = raw.color_matrix[:, :3].astype(float)
    return Profile.of_matrices(embedded) if abs(np.linalg.det(embedded)) > 1e-6 else None


def _crop(sizes: Any) -> Region | None:
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    crop = Region(top, left, top + sizes.crop_height, left + sizes.crop_width)
    inside = crop.overlap(Region.whole((sizes.height, sizes.width))) == crop
    return crop if inside and min(crop.shape) else None
