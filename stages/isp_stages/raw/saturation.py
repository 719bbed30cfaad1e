"""Keeps a correction of the photosites' pattern from printing its opposite on clipped areas.

Photosites that differ in sensitivity all clip at the same code, so there the pattern is gone.
"""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from isp import arrays
from isp.arrays import Array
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

    def clipped(self, pixels: Array, grid: Grid) -> Array | None:
        """1 at each clipped sample and 0 at the others, or None if none is clipped."""
        if pixels.max() < self.lowest:
            return None
        shares = pixels / self.limit.at(grid, pixels)
        if shares.max() < ONSET:
            return None
        return arrays.scaled(shares, 1 / (CLIPPED - ONSET), ONSET / (ONSET - CLIPPED)).clip(0, 1)


class ClippedBlocks(Neighbourhood):
    """Changes the blocks that hold clipped samples so that they are even after `gains`."""

    def __init__(self, cfa: CFA, gains: Field, saturation: Saturation) -> None:
        self.cfa, self.gains, self.saturation = cfa, gains, saturation
        self.step, self.origin = (cfa.block or 1,) * 2, cfa.offset

    def filter(self, pixels: Array, grid: Grid) -> Array:
        if (clipped := self.saturation.clipped(pixels, grid)) is None:
            return pixels
        block, gains = self.step[0], self.gains.at(grid, pixels)
        gained, share = pixels * gains, block_means(clipped, block)
        top = arrays.maximum(arrays.minimum(pixels, gained), self.saturation.limit.at(grid, pixels))
        # A clipped sample takes its block's level, and the clip level once they have all clipped.
        level = arrays.maximum(gained, block_means(gained, block))
        level += share * (top - level)
        even = arrays.minimum(gained + clipped * (level - gained), top)
        return pixels + (share * block**2).clip(0, 1) * (even / gains - pixels)
