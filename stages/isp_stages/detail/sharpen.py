from pydantic import Field

from isp import arrays, colour
from isp.arrays import Array
from isp.engine.stage import Stage
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op

# No pixel changes by more, so that strong edges get no halo.
LIMIT = 0.06


class Sharpen(Stage):
    """An unsharp mask on luma."""

    name = "sharpen"
    takes = (Domain.DISPLAY_RGB,)
    reverses = "lossily"

    amount: float = Field(default=0.7, ge=0, le=10)
    """The share of the fine detail that is added again."""
    radius: float = Field(default=0.8, gt=0, le=20)
    """The Gaussian's deviation, in pixels."""
    threshold: float = Field(default=0.004, ge=0, le=1)
    """Detail weaker than this is taken for noise and left alone."""

    def ops(self, meta: Metadata) -> list[Op]:
        return [UnsharpMask(self)] if self.amount else []


class UnsharpMask(Neighbourhood):
    def __init__(self, stage: Sharpen) -> None:
        self.stage, self.taps = stage, arrays.gaussian(stage.radius, 2.5)
        self.margin = len(self.taps) // 2

    def filter(self, pixels: Array, grid: Grid) -> Array:
        luma = arrays.mix(pixels, colour.LUMA * self.stage.amount)
        detail = arrays.weighted(arrays.blur(luma, self.taps), -1, luma, 1, in_place=True)
        floor = self.stage.threshold * self.stage.amount
        change = arrays.spread((detail - detail.clip(-floor, floor)).clip(-LIMIT, LIMIT))
        return arrays.weighted(change, 1, pixels, 1, in_place=True)
