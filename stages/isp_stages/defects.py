from dataclasses import dataclass

import numpy as np

from isp import arrays
from isp.arrays import Array, Indices
from isp.camera import Place
from isp.cfa import CFA
from isp.fields import Field, Periodic
from isp.frame import to_numpy
from isp.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op
from isp.region import Grid
from isp.stage import Stage

# A stuck sample differs from all eight like it by this factor and by this much of white.
FACTOR, LEAST = 1.5, 0.03
# And it stands out this much more than anything around it, which no star or fine line does.
ISOLATION = 12


class Defects(Stage):
    """Mends stuck samples that it finds, and marks listed ones for `demosaic` to fill in."""

    name = "defects"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"

    find: bool = True
    """Whether to look for hot and dead samples in the frame."""
    places: list[Place] = []
    """Rows and columns, beside those that the file and the camera file list."""

    def ops(self, meta: Metadata) -> list[Op]:
        return [MendStuck(meta.cfa)] if self.find and meta.cfa else []

    def after(self, meta: Metadata) -> Metadata:
        places = np.vstack([meta.defects.places, np.array(self.places, np.intp).reshape(-1, 2)])
        tile = meta.defects.tile
        if meta.cfa is None or (not len(places) and tile is None):
            return meta
        others = [field for field in (meta.missing, tile is not None and Periodic(tile)) if field]
        return meta.but(missing=Listed(places, others), defects=type(meta.defects)())


@dataclass(eq=False)
class Listed:
    """1 at the listed places, and wherever one of the other fields is."""

    places: Indices
    others: list[Field]

    def at(self, grid: Grid) -> Array:
        low, high = [line.min() for line in grid], [line.max() for line in grid]
        near = self.places[((self.places >= low) & (self.places <= high)).all(1)] - low
        mask = np.zeros((high[0] - low[0] + 1, high[1] - low[1] + 1, 1), np.float32)
        mask[near[:, 0], near[:, 1]] = 1
        mask = arrays.gather(mask, grid.rows - low[0], grid.columns - low[1])
        for other in self.others:
            mask = np.maximum(mask, other.at(grid))
        return mask


class MendStuck(Neighbourhood):
    def __init__(self, cfa: CFA) -> None:
        self.cfa, self.margin = cfa, max(cfa.period) + 2
        ring = np.zeros((2 * cfa.period[0] + 1, 2 * cfa.period[1] + 1), bool)
        ring[:: cfa.period[0], :: cfa.period[1]] = True
        ring[cfa.period] = False
        self._ring, self._like = ring, np.argwhere(ring) - cfa.period
        self._near = np.delete(np.argwhere(np.ones((5, 5))) - 2, 12, 0)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        low, high = arrays.extremes(pixels, self._ring)
        suspect = to_numpy((pixels > FACTOR * high + LEAST) | (FACTOR * pixels + LEAST < low))
        inner = suspect[..., self.margin : -self.margin, self.margin : -self.margin, 0]
        if not inner.any():
            return pixels
        *batch, y, x = np.unravel_index(np.flatnonzero(inner), inner.shape)
        values, y, x = to_numpy(pixels)[..., 0], y + self.margin, x + self.margin

        def around(offsets: Indices) -> Array:
            index = [axis.reshape(-1, *[1] * (offsets.ndim - 1)) for axis in (*batch, y, x)]
            return values[(*index[:-2], index[-2] + offsets[..., 0], index[-1] + offsets[..., 1])]

        like = around(self._like)
        expected = np.median(like, 1)
        # Each neighbour against the mean of its own kind, without the suspect.
        others = self._near[:, None] + self._like
        counted = others.any(2)
        usual = (around(others) * counted).sum(2) / counted.sum(1)
        unrest = np.maximum(abs(around(self._near) - usual).max(1), like.std(1))
        stuck = abs(values[(*batch, y, x)] - expected) > ISOLATION * unrest
        mended = pixels + 0
        mended[(*(axis[stuck] for axis in (*batch, y, x)), 0)] = arrays.like(
            expected[stuck], pixels
        )
        return mended
