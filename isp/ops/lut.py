"""Colour look-up tables."""

from dataclasses import dataclass

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.grid.region import Grid
from isp.ops.base import PointOp

INVERSE_ROUNDS = 30


@dataclass(eq=False)
class ChannelCurves(PointOp):
    """A curve for each channel. `values`, shaped (size, 3), lie at even steps from 0 to 1."""

    values: Floats

    def map(self, pixels: Array, grid: Grid) -> Array:
        planes = arrays.channels(pixels * (len(self.values) - 1))
        return arrays.merge([arrays.look_up(*pair) for pair in zip(self.values.T, planes)])

    def inverse(self) -> ChannelCurves:
        outputs, inputs = np.linspace(0, 1, 2**14), np.linspace(0, 1, len(self.values))
        return ChannelCurves(np.c_[*(np.interp(outputs, own, inputs) for own in self.values.T)])


@dataclass(eq=False)
class Lut3D(PointOp):
    """Tetrahedral interpolation, which takes greys from the table's diagonal alone.

    `values` are shaped (size, size, size, 3), by blue, green and red, each from 0 to 1.
    """

    values: Floats

    def map(self, pixels: Array, grid: Grid) -> Array:
        xp, size = arrays.namespace(pixels), len(self.values)
        table = arrays.like(self.values.reshape(-1, 3), pixels)
        position = arrays.planar(pixels).clip(0, 1) * (size - 1)
        cell = xp.floor(arrays.detached(position)).clip(0, size - 2)
        red, green, blue = position - cell
        most = xp.maximum(xp.maximum(red, green), blue)
        least = xp.minimum(xp.minimum(red, green), blue)
        middle = red + green + blue - most - least

        def stride_of(share: Array) -> Array:
            return xp.where(red == share, 1, xp.where(green == share, size, size**2))

        # From the cell's black corner to its white one, along the axes in order of their shares.
        first = xp.asarray(cell[0] + size * cell[1] + size**2 * cell[2], dtype=xp.int64)
        last = first + (1 + size + size**2)
        corners = first, first + stride_of(most), last - stride_of(least), last
        weights = 1 - most, most - middle, middle - least, least
        return sum(
            _rows(table, corner[..., 0]) * arrays.spread(weight)
            for corner, weight in zip(corners, weights)
        )


@dataclass(eq=False)
class Blended(PointOp):
    """Applies ops in turn, and keeps a share of the change that they make."""

    ops: list[PointOp]
    share: float = 1

    def map(self, pixels: Array, grid: Grid) -> Array:
        changed = pixels
        for op in self.ops:
            changed = op.map(changed, grid)
        return arrays.weighted(changed, self.share, pixels, 1 - self.share)

    def inverse(self) -> PointOp:
        return _IteratedInverse(self)


@dataclass(eq=False)
class _IteratedInverse(PointOp):
    """Searches for the input of an op on values from 0 to 1, whose slopes lie between 0 and 3."""

    op: PointOp

    def map(self, pixels: Array, grid: Grid) -> Array:
        guess = pixels
        for _ in range(INVERSE_ROUNDS):
            guess = (guess + 0.6 * (pixels - self.op.map(guess, grid))).clip(0, 1)
        return guess


def _rows(table: Array, indices: Array) -> Array:
    return table.take(indices, 0) if isinstance(table, np.ndarray) else table[indices]
