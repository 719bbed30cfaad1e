"""Pixels with their metadata."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.arrays import Array, is_tensor, to_numpy
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.model.metadata import Domain, Metadata

MAX_PIXELS = 1_000_000_000


@dataclass(frozen=True)
class Record:
    """How a result was made. It is for people: no stage reads it."""

    stages: tuple[Any, ...] = ()
    """Each `Stage`, with the values that were used."""
    cfa: str = ""
    notices: tuple[str, ...] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture at some point of a pipeline. `np.asarray(frame)` gives its pixels.

    `pixels` is an array shaped (rows, columns, channels), or a tensor, which may have a batch axis
    in front. A mosaic has one channel, an axis that `np.asarray` drops.
    """

    pixels: Array
    meta: Metadata
    record: Record = field(default_factory=Record)

    @classmethod
    def from_mosaic(cls, mosaic: Array, cfa: str | CFA = "bayer", **meta: Any) -> Frame:
        """A 2-D mosaic on a scale of 0 to 1. Keywords set fields of the metadata."""
        pixels = _floats(mosaic, "mosaic")
        pattern = CFA.parse(cfa)
        if pixels.ndim != 2:
            raise InputError(f"a mosaic has two axes, but this has the shape {tuple(pixels.shape)}")
        check_size(pixels.shape, pattern)
        shape = (pixels.shape[0], pixels.shape[1])
        return cls(pixels[..., None], Metadata(Domain.CODES, shape).replace(cfa=pattern, **meta))

    @classmethod
    def from_rgb(cls, rgb: Array, domain: Domain = Domain.DISPLAY_RGB) -> Frame:
        """A picture shaped (rows, columns, 3), on a scale of 0 to 1 or of its integer type."""
        if isinstance(rgb, np.ndarray) and rgb.dtype in (np.uint8, np.uint16):
            rgb = rgb / np.float32(np.iinfo(rgb.dtype).max)
        pixels = _floats(rgb, "picture")
        if pixels.ndim < 3 or pixels.shape[-1] != 3:
            raise InputError(f"a picture is rows x columns x 3, but this is {tuple(pixels.shape)}")
        meta = Metadata(domain, (pixels.shape[-3], pixels.shape[-2]), channels=3)
        return cls(pixels, meta.replace(transfer="srgb") if domain is Domain.DISPLAY_RGB else meta)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        pixels = self.pixels[..., 0] if self.pixels.shape[-1] == 1 else self.pixels
        return np.array(to_numpy(pixels), dtype, copy=copy)

    def _repr_png_(self) -> bytes:
        """Shows the frame in Jupyter."""
        from isp.model.preview import as_png, preview

        return as_png(preview(self.pixels, self.meta))

    def __repr__(self) -> str:
        (height, width), cfa = self.meta.shape, self.meta.cfa
        return f"<Frame {width}x{height}, {self.meta.domain.value}{f', {cfa}' if cfa else ''}>"


def check_size(shape: tuple[int, ...], cfa: CFA | None) -> None:
    """Refuses a frame that does not hold one period of its CFA, or is past the limit."""
    if shape[0] * shape[1] > MAX_PIXELS:
        raise InputError(f"{shape[1]}x{shape[0]} exceeds the limit of {MAX_PIXELS:,} pixels")
    height, width = cfa.period if cfa else (1, 1)
    if shape[0] < height or shape[1] < width:
        raise InputError(
            f"a frame of {shape[1]}x{shape[0]} is too small: the least is {width}x{height}"
        )


def _floats(values: Array, kind: str) -> Array:
    if is_tensor(values):
        return values
    values = np.asarray(values)
    if values.dtype.kind != "f":
        raise InputError(f"the {kind} holds {values.dtype}: give floats on a scale of 0 to 1")
    if not np.isfinite(values).all():
        raise InputError(f"the {kind} holds NaN or infinity")
    return values.astype(np.float32, copy=False)
