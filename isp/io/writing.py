"""Writes a result in the format that its suffix names."""

from copy import copy
from os import PathLike
from pathlib import Path

import numpy as np
from PIL.ExifTags import Base

from isp import arrays, colour
from isp.arrays import to_numpy
from isp.atomic import atomically
from isp.engine.plan import Plan
from isp.errors import OutputError, unknown
from isp.io import avif, exif, jpeg, jpegxl, png, tiff
from isp.io.dng import writer as dng
from isp.io.icc import icc_profile
from isp.model.frame import Frame
from isp.model.metadata import Domain
from isp.ops import Curve, Op
from isp.ops.geometry import Reorient
from isp.ops.point import Quantise

# Bits a sample, of which the first is the default. 32 is float.
DEPTHS = {
    ".jpg": (8,),
    ".jpeg": (8,),
    ".png": (8, 16),
    ".tif": (16, 8, 32),
    ".tiff": (16, 8, 32),
    ".avif": (10, 8, 12),
    ".jxl": (16, 8, 32),
    ".npy": (32,),
    ".dng": (16,),
}
# With fewer bits, linear light bands in the shadows.
LINEAR_BITS = 16


def write(
    result: Frame | Plan,
    path: str | PathLike[str],
    *,
    bits: int | None = None,
    quality: int = 95,
    gps: bool = False,
    linear: bool = False,
) -> None:
    """Write JPEG, PNG, TIFF, AVIF, JPEG XL, DNG or .npy, whole or not at all.

    A plan is developed tile by tile, straight into the file's own depth. `bits` is the depth of a
    sample, where 32 is float. `quality`, from 1 to 100, is for JPEG, AVIF and JPEG XL. The
    capture's position is left out unless `gps` is set. `linear` undoes the display encoding.
    """
    path = Path(path)
    plan = result if isinstance(result, Plan) else Plan(to_numpy(result.pixels), result.meta)
    suffix, depth = path.suffix.lower(), depth_for(path, bits)
    tags = exif.for_output(plan.meta.capture.exif, plan.meta.geometry.orientation, gps)
    if linear and depth < LINEAR_BITS:
        raise OutputError(f"cannot write {path}: linear light needs {LINEAR_BITS} bits or more")
    if linear and (transfer := plan.meta.encoding.transfer):
        plan = copy(plan)
        plan.ops = [*plan.ops, Curve.transfer(transfer).inverse()]
        plan.meta = plan.meta.replace(transfer=None)
    with atomically(path) as partial_path:
        if suffix == ".npy":
            pixels = arrays.as_float(plan.render())
            with partial_path.open("wb") as file:
                np.save(file, pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        elif suffix == ".dng":
            dng.write(plan, partial_path, tags)
        else:
            _write_picture(plan, partial_path, suffix, depth, quality, tags)


def depth_for(path: Path, bits: int | None) -> int:
    """Return the bits a sample that a file will have. Refuse a format or depth not written."""
    depths = DEPTHS.get(path.suffix.lower())
    if depths is None:
        raise OutputError(f"cannot write {path}: {unknown('suffix', path.suffix, DEPTHS)}")
    if bits and bits not in depths:
        held = " or ".join(map(str, sorted(depths)))
        raise OutputError(f"cannot write {path}: {path.suffix} holds {held} bits, not {bits}")
    return bits or depths[0]


def _write_picture(
    plan: Plan, path: Path, suffix: str, bits: int, quality: int, tags: exif.Tags
) -> None:
    meta, shape = plan.meta, plan.meta.shape
    if meta.domain is Domain.CODES and not meta.sensor.levels.identity:
        raise OutputError("sensor codes are no picture: write .dng or .npy")
    # Lossy JPEG XL is stored in a space of its own, from which libjxl finds the way back only to a
    # profile that it recognises. It does not recognise a gamma of 1.8.
    lossy_jxl = suffix == ".jxl" and quality < 100
    usual = "srgb" if lossy_jxl else colour.SPACES[meta.encoding.space].transfer
    finish, transfer = _to_stored_curve(meta.encoding.transfer, usual, bits)
    known = meta.domain in (Domain.WORKING_RGB, Domain.DISPLAY_RGB)
    icc = icc_profile(meta.encoding.space, transfer) if known else None
    if suffix in (".avif", ".jxl") and meta.geometry.orientation != 1:
        # Their viewers disregard the orientation in the EXIF.
        finish.append(upright := Reorient(meta.geometry.orientation, shape))
        shape, tags = upright.shape(shape), {**tags, Base.Orientation: 1}
    srgb = known and meta.encoding.space == transfer == "srgb"
    tags = exif.for_picture(tags, shape, srgb)
    if bits < 32:
        bgr = suffix in (".jpg", ".jpeg") and meta.channels == 3
        finish.append(Quantise(8 if bits == 8 else 16, 2**bits - 1, bgr))
    layout = *shape, meta.channels
    match suffix:
        case ".jpg" | ".jpeg":
            jpeg.write(path, plan.bands(*finish), shape, quality, icc, exif.to_bytes(tags))
        case ".png":
            png.write(path, plan.bands(*finish), layout, bits, icc, exif.to_bytes(tags))
        case ".avif":
            avif.write(path, plan.render(*finish), bits, quality, icc, tags)
        case ".jxl":
            jpegxl.write(path, plan.render(*finish), quality, icc, transfer is None, tags)
        case _:
            tiff.write_picture(path, plan.bands(*finish), layout, bits, icc, tags)


def _to_stored_curve(
    given: colour.Transfer | None, usual: colour.Transfer, bits: int
) -> tuple[list[Op], colour.Transfer | None]:
    """Return the ops to the curve that a picture is stored with, and that curve.

    Stages work under the sRGB curve in every space, so that they give the same tones in each.
    """
    if given is None and bits < LINEAR_BITS:
        return [Curve.transfer(usual)], usual
    if given == "srgb" and usual != "srgb":
        return [Curve.transfer("srgb").inverse(), Curve.transfer(usual)], usual
    return [], given
