"""Ops that move pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.grid.move import Move
from isp.grid.region import Grid, Region, Shape
from isp.ops.base import Op, Proxy

ROWS_AT_ONCE = 48
# Along the longer side, at least. A lens then strays under 0.02 pixels from the interpolation.
WARP_NODES = 400
# For each EXIF orientation: whether to transpose, then flip the rows, then flip the columns.
ORIENTATIONS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


@dataclass(eq=False)
class Window(Op):
    """Keeps one region."""

    kept: Region

    def shape(self, shape: Shape) -> Shape:
        return self.kept.shape

    def source(self, region: Region) -> Region:
        return region.moved(self.kept.top, self.kept.left)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        return pixels

    def preview(self, proxy: Proxy) -> Proxy:
        lines = proxy.grid.rows - self.kept.top, proxy.grid.columns - self.kept.left
        # The nearest line stays too, so that no crop leaves the proxy empty.
        beyond = [abs(line - line.clip(0, size - 1)) for line, size in zip(lines, self.kept.shape)]
        rows, columns = (np.flatnonzero(distance == distance.min()) for distance in beyond)
        return Proxy(
            arrays.gather(proxy.pixels, rows, columns), Grid(lines[0][rows], lines[1][columns])
        )


@dataclass(eq=False)
class Reorient(Op):
    """Makes a frame of `size`, stored in an EXIF orientation, upright."""

    orientation: int
    size: Shape

    @property
    def move(self) -> Move:
        """Where the upright frame's pixels lie in the stored one."""
        return Move.flip(self.size, *ORIENTATIONS[self.orientation])

    def shape(self, shape: Shape) -> Shape:
        return (shape[1], shape[0]) if ORIENTATIONS[self.orientation][0] else shape

    def source(self, region: Region) -> Region:
        transpose, flip_rows, flip_columns = ORIENTATIONS[self.orientation]
        (height, width), (top, left, bottom, right) = self.shape(self.size), region
        top, bottom = (height - bottom, height - top) if flip_rows else (top, bottom)
        left, right = (width - right, width - left) if flip_columns else (left, right)
        return Region(left, top, right, bottom) if transpose else Region(top, left, bottom, right)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        return arrays.transpose_flip(pixels, *ORIENTATIONS[self.orientation])

    def preview(self, proxy: Proxy) -> Proxy:
        transpose, *flips = ORIENTATIONS[self.orientation]
        lines = zip(proxy.grid[:: -1 if transpose else 1], flips, self.shape(self.size))
        grid = Grid(*(size - 1 - line[::-1] if flip else line for line, flip, size in lines))
        return Proxy(arrays.transpose_flip(proxy.pixels, transpose, *flips), grid)

    def inverse(self) -> Reorient:
        return Reorient({6: 8, 8: 6}.get(self.orientation, self.orientation), self.shape(self.size))


class Scale(Op):
    """Resamples to another size with a Lanczos filter, widened when it shrinks."""

    def __init__(self, size: Shape, to: Shape) -> None:
        self.to, self.ratios = to, (size[0] / to[0], size[1] / to[1])
        self.reduction = max(*self.ratios, 1)

    @property
    def noise_gain(self) -> float:
        """The factor by which the variance of white noise changes, averaged over the pixels."""
        gain = 1.0
        for size, ratio in zip(self.to, self.ratios):
            width = max(ratio, 1)
            phases = ((np.arange(min(size, 64)) + 0.5) * ratio - 0.5) % 1
            offsets = np.arange(-ceil(3 * width), ceil(3 * width) + 1)
            gain *= float(np.square(_lanczos((offsets - phases[:, None]) / width)).sum(1).mean())
        return gain

    def shape(self, shape: Shape) -> Shape:
        return self.to

    def source(self, region: Region) -> Region:
        (top, bottom), (left, right) = (
            (
                floor(region[i] * ratio - 3 * max(ratio, 1)),
                ceil(region[i + 2] * ratio + 3 * max(ratio, 1)),
            )
            for i, ratio in enumerate(self.ratios)
        )
        return Region(top, left, bottom, right)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        for wanted, given, ratio in zip(region.grid, self.source(region).grid, self.ratios):
            centres = (wanted + 0.5) * ratio - 0.5 - given[0]
            pixels = arrays.transpose_flip(
                _resampled_rows(pixels, centres, max(ratio, 1)), True, False, False
            )
        return pixels

    def preview(self, proxy: Proxy) -> Proxy:
        lines = ((line / ratio).astype(np.intp) for line, ratio in zip(proxy.grid, self.ratios))
        return Proxy(proxy.pixels, Grid(*lines))


def _lanczos(distance: Floats) -> Floats:
    """Lanczos-3 weights at distances shaped (outputs, inputs). Each row sums to 1."""
    taps = np.sinc(distance) * np.sinc(distance / 3) * (abs(distance) < 3)
    return np.asarray(taps / taps.sum(1, keepdims=True))


def _resampled_rows(pixels: Array, centres: Floats, width: float) -> Array:
    """A few rows at a time, since the weights of all of them at once would be mostly zeros."""
    *batch, height, columns, channels = pixels.shape
    flat, parts = pixels.reshape(*batch, height, -1), []
    for start in range(0, len(centres), ROWS_AT_ONCE):
        own = centres[start : start + ROWS_AT_ONCE, None]
        first, last = max(ceil(own[0, 0] - 3 * width), 0), min(ceil(own[-1, 0] + 3 * width), height)
        taps = _lanczos(((np.arange(first, last) - own) / width).astype(np.float32))
        parts.append(arrays.like(taps, pixels) @ flat[..., first:last, :])
    return (
        arrays.namespace(pixels).concatenate(parts, axis=-2).reshape(*batch, -1, columns, channels)
    )


type Mapping = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From a column of rows and a row of columns in the output, the rows and columns in the input."""


@dataclass(eq=False)
class Warp(Op):
    """Takes each pixel from where a smooth mapping points: one for all channels, or one each.

    `size` is the frame's (rows, columns). Beyond it, the edge is repeated.
    """

    mappings: Sequence[Mapping]
    size: Shape

    def source(self, region: Region) -> Region:
        y, x = (np.linspace(region[i], region[i + 2] - 1, 17) for i in (0, 1))
        places = np.stack([mapping(y[:, None], x) for mapping in self.mappings], 1)
        rows, columns = (line.clip(0, size - 1) for line, size in zip(places, self.size))
        corners = floor(rows.min()), floor(columns.min()), ceil(rows.max()), ceil(columns.max())
        return Region(*corners).grown(4)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        held = self.source(region)
        planes = arrays.channels(pixels) if len(self.mappings) > 1 else [pixels]
        warped = [
            arrays.remap(plane, *self._places(mapping, region, held, pixels), cubic=True)
            for plane, mapping in zip(planes, self.mappings)
        ]
        return arrays.merge(warped) if len(warped) > 1 else warped[0]

    def _places(self, mapping: Mapping, region: Region, held: Region, beside: Array) -> list[Array]:
        """Rows and columns within `held`, interpolated between nodes that all tiles share."""
        step = int(np.clip(max(self.size) // WARP_NODES, 1, 16))
        cells = region.aligned((step, step), (0, 0)).grown(step)
        y, x = (line[::step] + (step - 1) / 2 for line in cells.grid)
        places = []
        for nodes, start, size in zip(mapping(y[:, None], x), held, self.size):
            small = arrays.like(nodes[..., None] - start, beside)
            line = region.cut(arrays.enlarged(small, step), cells)[..., 0]
            beyond = nodes.min() < 0 or nodes.max() > size - 1
            places.append(line.clip(-start, size - 1 - start) if beyond else line)
        return places
