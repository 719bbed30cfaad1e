"""Writes a result in the format that its suffix names."""

from copy import copy
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from isp import arrays
from isp.arrays import to_numpy
from isp.atomic import atomically
from isp.engine.plan import Plan
from isp.errors import OutputError, unknown
from isp.io import exif, jpeg
from isp.io.dng import writer as dng
from isp.io.encoding import encode
from isp.io.icc import icc_profile
from isp.model.frame import Frame
from isp.model.metadata import Domain
from isp.ops import Curve, Op
from isp.ops.point import Quantise

# The first depth of each is its default.
DEPTHS = {".jpg": (8,), ".jpeg": (8,), ".png": (8, 16), ".tif": (16, 8, 32), ".tiff": (16, 8, 32)}
DEPTHS |= {".npy": (32,), ".dng": (16,)}


def write(
    result: Frame | Plan,
    path: str | PathLike[str],
    *,
    bits: int | None = None,
    quality: int = 95,
    gps: bool = False,
    linear: bool = False,
) -> None:
    """Writes JPEG, PNG, TIFF, DNG or .npy, whole or not at all.

    A plan is developed tile by tile, straight into the file's own depth. `bits` is 8, 16, or 32 for
    floats. The capture's position is left out unless `gps` is set. `linear` undoes the display
    encoding.
    """
    path = Path(path)
    plan = result if isinstance(result, Plan) else Plan(to_numpy(result.pixels), result.meta)
    suffix, depth = path.suffix.lower(), depth_for(path, bits)
    tags = exif.for_output(plan.meta.capture.exif, plan.meta.geometry.orientation, gps)
    if linear and depth == 8:
        raise OutputError(f"cannot write {path}: linear light needs 16 bits or more")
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
    """The bits a sample that a file will have. It refuses a format or depth that is not written."""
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
    meta = plan.meta
    if meta.domain is Domain.CODES and not meta.sensor.levels.identity:
        raise OutputError("sensor codes are no picture: write .dng or .npy")
    finish: list[Op] = []
    transfer = meta.encoding.transfer
    if transfer is None and bits == 8:  # 256 steps of linear light would band in the shadows
        finish.append(Curve.transfer("srgb"))
        transfer = "srgb"
    known = meta.domain in (Domain.WORKING_RGB, Domain.DISPLAY_RGB)
    icc = icc_profile(meta.encoding.space, transfer) if known else None
    if suffix.startswith(".tif"):
        pixels = plan.render(*finish, *([Quantise(bits)] if bits < 32 else []))
        kind = "rgb" if meta.channels == 3 else "minisblack"
        exif.write_tiff(
            path,
            pixels.squeeze(2) if kind != "rgb" else pixels,
            tags,
            [],
            photometric=kind,
            iccprofile=icc,
        )
        return
    finish.append(Quantise(bits, bgr=meta.channels == 3))
    blocks = {cv2.IMAGE_METADATA_EXIF: exif.to_bytes(tags)}
    blocks |= {cv2.IMAGE_METADATA_ICCP: icc} if icc else {}
    if suffix == ".png":
        path.write_bytes(encode(suffix, plan.render(*finish), blocks, []))
    else:
        jpeg.write(path, plan.bands(*finish), meta.shape, quality, blocks)
