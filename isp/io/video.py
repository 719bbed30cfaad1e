"""Writes frames as uncompressed 8-bit 4:2:0 video: a Y4M file, or headerless NV12."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.atomic import atomically
from isp.engine.plan import Plan
from isp.errors import OutputError
from isp.grid.region import Grid
from isp.model.metadata import Domain, Encoding, Metadata
from isp.ops import PointOp

SUFFIXES = (".y4m", ".nv12")
type YCbCrMatrix = Literal["bt709", "bt601"]
LUMA_WEIGHTS = {"bt709": (0.2126, 0.7152, 0.0722), "bt601": (0.299, 0.587, 0.114)}


def write(
    plans: Iterable[Plan],
    path: Path,
    fps: Fraction,
    matrix: YCbCrMatrix = "bt709",
    full_range: bool = False,
) -> None:
    """Develop plans of equal size into one file, whole or not at all. Its suffix picks the format.

    Each chroma sample is the mean of its 2x2 pixels. An odd side gets one more, for its last line.
    """
    y4m, to_ycbcr = path.suffix.lower() == ".y4m", _YCbCr.of(matrix, full_range)
    with atomically(path) as partial, partial.open("wb") as file:
        for number, plan in enumerate(plans):
            check(plan.meta, path)
            height, width = plan.meta.shape
            if y4m and not number:
                file.write(
                    f"YUV4MPEG2 W{width} H{height} F{fps.numerator}:{fps.denominator} Ip A1:1 "
                    f"C420jpeg XCOLORRANGE={'FULL' if full_range else 'LIMITED'}\n".encode()
                )
            # Video has the primaries of sRGB, and values that are encoded for a display already.
            encoding = plan.meta.encoding
            finish = encoding.ops_to(Encoding(transfer=encoding.transfer or "srgb"))
            bands = [_subsampled(band) for band in plan.bands(*finish, to_ycbcr)]
            luma, chroma = map(np.concatenate, zip(*bands))
            file.write(b"FRAME\n" * y4m)
            file.write(luma)
            file.write(np.moveaxis(chroma, 2, 0).tobytes() if y4m else chroma)


def check(meta: Metadata, path: Path) -> None:
    """Raise unless such a frame can go into a video."""
    if meta.domain not in (Domain.WORKING_RGB, Domain.DISPLAY_RGB):
        raise OutputError(
            f"cannot write {path}: a video holds finished pictures, not {meta.domain.value}"
        )


@dataclass(eq=False)
class _YCbCr(PointOp):
    """From display RGB to unrounded 8-bit codes."""

    matrix: Floats
    offsets: Floats

    @classmethod
    def of(cls, name: YCbCrMatrix, full_range: bool) -> _YCbCr:
        luma = np.array(LUMA_WEIGHTS[name])
        blue, red = ((np.eye(3)[i] - luma) / (2 - 2 * luma[i]) for i in (2, 0))
        spans, black = ([255] * 3, 0) if full_range else ([219, 224, 224], 16)
        return cls(np.c_[spans] * np.array([luma, blue, red]), np.array([black, 128, 128], float))

    def map(self, pixels: Array, grid: Grid) -> Array:
        offsets = arrays.like(np.tile(self.offsets, (len(grid.columns), 1)), pixels)
        return arrays.mix(pixels.clip(0, 1), self.matrix) + offsets


def _subsampled(ycbcr: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return luma, (rows, columns, 1), and chroma at half the size, (..., 2), in 8 bits."""
    height, width = ycbcr.shape[:2]
    even = cv2.copyMakeBorder(ycbcr, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    half = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    luma, chroma = (np.ascontiguousarray(part) for part in (ycbcr[..., :1], half[..., 1:]))
    return arrays.quantise(luma, 1, 8), arrays.quantise(chroma, 1, 8)
