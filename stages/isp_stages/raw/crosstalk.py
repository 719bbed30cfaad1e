import numpy as np
from pydantic import Field

from isp.arrays import Array, gather
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op
from isp_stages.raw.binning import block_sums


class Crosstalk(Stage):
    """Undoes the leak of charge between the photosites of a block, which softens detail."""

    name = "crosstalk"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"  # exactly, but for blocks that the frame's edge cuts

    share: float = Field(default=0, ge=0, le=0.9999)
    """How much of each sample was spread evenly over its block."""

    def ops(self, meta: Metadata) -> list[Op]:
        if not self.share or meta.cfa is None or (meta.cfa.block or 1) == 1:
            return []
        return [BlockContrast(meta.cfa, 1 / (1 - self.share))]


class BlockContrast(Neighbourhood):
    """Scales each sample's difference from the mean of its block."""

    def __init__(self, cfa: CFA, factor: float) -> None:
        self.cfa, self.pattern, self.factor = cfa, cfa, factor
        self.step, self.origin = (cfa.block or 1,) * 2, cfa.offset

    def filter(self, pixels: Array, grid: Grid) -> Array:
        block = self.step[0]
        means = block_sums(pixels, block) / block**2
        means = gather(means, *(np.arange(len(line)) // block for line in grid))
        return means + (pixels - means) * self.factor

    def inverse(self) -> BlockContrast:
        return BlockContrast(self.pattern, 1 / self.factor)
