from dataclasses import replace
from math import prod
from typing import Self

import numpy as np
from pydantic import Field

from isp import arrays, colour
from isp.arrays import Array
from isp.config.camera import NoiseTerms
from isp.engine.plan import Plan
from isp.engine.stage import RGB, Stage
from isp.grid.fields import Product
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata, Noise
from isp.ops import Neighbourhood, Op
from isp.ops.geometry import Scale
from isp_stages.estimation.noise import noise_of

# No pixel changes by more, so that strong edges get no halo.
LIMIT = 0.06
# Display values are about the root of linear light, but no steeper than they are at this level.
TOE = 0.01


class Sharpen(Stage):
    """An unsharp mask on luma, which leaves alone what is no stronger than the noise."""

    name = "sharpen"
    takes = (Domain.DISPLAY_RGB,)
    reverses = "lossily"

    amount: float = Field(default=0.7, ge=0, le=10)
    """The share of the fine detail that is added again."""
    radius: float = Field(default=0.8, gt=0, le=20)
    """The Gaussian's deviation, in pixels."""
    threshold: float = Field(default=0.004, ge=0, le=1)
    """Detail weaker than this, with white at 1, is left alone."""
    noise_threshold: float = Field(default=3, ge=0, le=10)
    """So is detail weaker than this many deviations of the noise at each pixel."""
    noise: NoiseTerms | None = None
    """`shot` and `read`. Default: what is left of the frame's noise model, else an estimate."""

    def resolve(self, plan: Plan) -> Self:
        if self.noise or not self.noise_threshold or not self.amount:
            return self
        noise = plan.meta.noise or _estimate(plan)
        return self.replace(noise=noise and NoiseTerms.of(noise))

    def ops(self, meta: Metadata) -> list[Op]:
        return [UnsharpMask(self, meta)] if self.amount else []


def _estimate(plan: Plan) -> Noise | None:
    """The noise of a frame that no stage has measured or denoised, from its mosaic."""
    if plan.pixels is None or plan.source.domain in RGB:
        return None
    mosaic = plan.first([step.meta.domain in RGB for step in plan.steps].index(True))
    scaling = prod(op.noise_gain for op in plan.ops if isinstance(op, Scale))
    return noise_of(mosaic).model().scaled(scaling)


class UnsharpMask(Neighbourhood):
    def __init__(self, stage: Sharpen, meta: Metadata) -> None:
        self.stage, self.taps = stage, arrays.gaussian(stage.radius, 2.5)
        self.margin = len(self.taps) // 2
        noise, gain = stage.noise.model() if stage.noise else Noise.of(0, 0), meta.colour_gains[1]
        # Green stands for luma. A root turns a variance v at the level y into v / 4y.
        terms = np.array([noise.shot[1] * gain, noise.read[1] * gain**2])
        self.shot, self.read = (terms * stage.noise_threshold**2 / 4).tolist()
        self.shading = Product(
            replace(mesh, nodes=mesh.nodes[..., 1:2] if mesh.nodes.shape[-1] > 1 else mesh.nodes)
            for mesh in meta.sensor.applied_shading
        )
        most = prod(float(mesh.nodes.max()) for mesh in meta.sensor.applied_shading)
        self.noisy = (self.shot + self.read * most / TOE) * most > stage.threshold**2

    def filter(self, pixels: Array, grid: Grid) -> Array:
        luma = arrays.mix(pixels, colour.LUMA)
        smooth = arrays.blur(luma, self.taps)
        detail = arrays.weighted(luma, 1, smooth, -1, in_place=True)
        if self.noisy:
            floor = self._noise_floor(smooth, grid)
            detail = detail - arrays.maximum(-floor, arrays.minimum(detail, floor), in_place=True)
        else:
            detail = detail - detail.clip(-self.stage.threshold, self.stage.threshold)
        limit = LIMIT / self.stage.amount
        change = arrays.spread(detail.clip(-limit, limit))
        return arrays.weighted(change, self.stage.amount, pixels, 1, in_place=True)

    def _noise_floor(self, luma: Array, grid: Grid) -> Array:
        """The threshold at each pixel, in display values."""
        variance = self.read / arrays.at_least(arrays.detached(luma) ** 2, TOE, in_place=True)
        if self.shading.factors:
            shading = self.shading.at(grid, luma)
            variance = (variance * shading + self.shot) * shading
        else:
            variance += self.shot
        variance = arrays.at_least(variance, self.stage.threshold**2, in_place=True)
        return arrays.sqrt(variance, in_place=True)
