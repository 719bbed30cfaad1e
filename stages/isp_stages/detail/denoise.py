from typing import Self

import numpy as np
from pydantic import Field

from isp import arrays
from isp.arrays import Array
from isp.config.camera import NoiseTerms
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op
from isp_stages.compander import Compander
from isp_stages.estimation.noise import noise_of

OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
# The variance in each octave of white noise of variance 1, and what demosaicking makes of it:
# each colour has fewer samples, and their noise ends up in luma when fine, in chroma when coarse.
OCTAVES = np.array([0.64, 0.075, 0.0145, 0.0034])
DEMOSAICKED = np.array([[2.2, 0.5, 0.5], [3, 4, 3], [3.3, 6, 4.5], [3.3, 6, 4.5]])


class Denoise(Stage):
    """Classical denoising, steered by the noise model. `demosaic` runs it where no network does."""

    name = "denoise"
    takes = (Domain.CAMERA_RGB,)
    reverses = "lossily"

    strength: float = Field(default=1, ge=0, le=1)
    """The share of the noise's deviation to remove."""
    noise: NoiseTerms | None = None
    """`shot` and `read`. Default: what is left of the frame's noise model, else an estimate."""

    def resolve(self, plan: Plan) -> Self:
        return self if self.noise else self.replace(noise=noise_of(plan))

    def ops(self, meta: Metadata) -> list[Op]:
        noise = self.noise and self.noise.model().scaled(self.strength**2)
        return (
            [WienerShrinkage(meta.replace(noise=noise))] if noise and not noise.negligible else []
        )

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(
            noise=self.noise and self.noise.model().scaled((1 - self.strength) ** 2)
        )


class WienerShrinkage(Neighbourhood):
    """Wiener shrinkage of each octave of luma and chroma, by its local energy against the noise."""

    margin = 2 ** len(OCTAVES) + 2 ** (len(OCTAVES) - 1)

    def __init__(self, meta: Metadata, mosaic: CFA | None = None) -> None:
        self.meta, self.compander = (
            meta,
            None if meta.encoding.transfer else Compander.for_noise(meta),
        )
        self.shares = OCTAVES[:, None] * (DEMOSAICKED if mosaic else np.ones(3) * 1.5)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        smooth = arrays.blur(pixels, [0.25, 0.5, 0.25])
        variance = self.meta.variance(smooth, grid)
        if self.compander:
            variance = self.compander.deviation(self.compander.encode(smooth), grid, self.meta) ** 2
            pixels = self.compander.encode(pixels)
        variance = arrays.mix(variance, OPPONENT**2)
        fine, kept = arrays.mix(pixels, OPPONENT), 0
        for octave, share in enumerate(self.shares):
            taps = np.zeros(2 ** (octave + 1) + 1)
            taps[:: 2**octave] = 0.25, 0.5, 0.25
            coarse = arrays.blur(fine, taps)
            detail = fine - coarse
            energy = arrays.blur(detail * detail, (taps > 0) / 3) + 1e-20
            kept = kept + detail * (1 - arrays.mix(variance, np.diag(share)) / energy).clip(0, 1)
            fine = coarse
        rgb = arrays.mix(fine + kept, OPPONENT.T)
        return self.compander.decode(rgb) if self.compander else rgb
