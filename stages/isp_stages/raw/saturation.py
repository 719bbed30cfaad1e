"""Keeps a correction of the photosites' pattern from printing its opposite on clipped areas.

Photosites that differ in sensitivity all clip at the same code, so there the pattern is gone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isp import arrays
from isp.arrays import Array, Indices
from isp.grid.cfa import CFA
from isp.grid.fields import Field, Product
from isp.grid.region import Grid
from isp.model.metadata import Metadata
from isp.ops import Neighbourhood
from isp_stages.raw.binning import block_means

# Shares of the clip level between which a sample comes to count as clipped.
ONSET, CLIPPED = 0.98, 0.995
# No shading correction lowers the clip level further than this.
LEAST_GAIN = 0.75


@dataclass(frozen=True)
class Saturation:
    """Where a mosaic's samples clip, after the gains so far."""

    limit: Field
    lowest: float

    @classmethod
    def of(cls, meta: Metadata, levels: ArrayLike) -> Saturation:
        """`levels` are those of red, green and blue before any gain, with white at 1."""
        limits = meta.per_colour(meta.colour_gains * levels)
        shading = meta.sensor.applied_shading
        lowest = ONSET * float(limits.tile.min()) * (LEAST_GAIN if shading else 1)
        return cls(Product([limits, *shading]), lowest)

    def part(self, pixels: Array, grid: Grid, block: int = 1) -> ClippedPart | None:
        """The rows and columns of whole blocks that may hold clipped samples, if there are any."""
        if pixels.max() < self.lowest:
            return None
        bright = arrays.to_numpy(pixels >= self.lowest).reshape(-1, *map(len, grid))
        rows, columns = (
            np.flatnonzero(bright.any(axes).reshape(-1, block).any(1).repeat(block))
            for axes in [(0, 2), (0, 1)]
        )
        own, grid = arrays.gather(pixels, rows, columns), Grid(grid[0][rows], grid[1][columns])
        limit = self.limit.at(grid, pixels)
        clipped = arrays.ramp(own / limit, ONSET, CLIPPED)
        if clipped.max() <= 0:
            return None
        return ClippedPart(rows, columns, grid, own, limit, clipped)


class ClippedPart(NamedTuple):
    """The samples at which some rows and columns of a tile cross."""

    rows: Indices
    columns: Indices
    grid: Grid
    pixels: Array
    limit: Array
    clipped: Array
    """1 at each clipped sample, and 0 at the others."""

    def put(self, values: Array, tile: Array) -> Array:
        """Write `values` into `tile` at this part's places, and return it."""
        tile[..., self.rows[:, None], self.columns, 0] = values[..., 0]
        return tile


class ClippedBlocks(Neighbourhood):
    """Changes the blocks that hold clipped samples so that they are even after `gains`."""

    def __init__(self, cfa: CFA, gains: Field, saturation: Saturation) -> None:
        self.cfa, self.gains, self.saturation = cfa, gains, saturation
        self.step, self.origin = (cfa.block or 1,) * 2, cfa.offset

    def filter(self, pixels: Array, grid: Grid) -> Array:
        block = self.step[0]
        if (part := self.saturation.part(pixels, grid, block)) is None:
            return pixels
        own, gains = part.pixels, self.gains.at(part.grid, pixels)
        gained, share = own * gains, block_means(part.clipped, block)
        top = arrays.maximum(arrays.minimum(own, gained), part.limit)
        # A clipped sample takes its block's level, and the clip level once they have all clipped.
        level = arrays.maximum(gained, block_means(gained, block))
        level = level + share * (top - level)
        even = arrays.minimum(gained + part.clipped * (level - gained), top)
        return part.put(own + (share * block**2).clip(0, 1) * (even / gains - own), pixels + 0)
