from typing import Self

import numpy as np
from pydantic import Field

from isp import arrays
from isp.arrays import Array, Floats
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
    chroma_strength: float | None = Field(default=None, ge=0, le=1)
    """The share for chroma, which leaves `strength` to luma. Default: the same."""
    noise: NoiseTerms | None = None
    """`shot` and `read`. Default: what is left of the frame's noise model, else an estimate."""

    def resolve(self, plan: Plan) -> Self:
        return self if self.noise else self.replace(noise=noise_of(plan))

    def ops(self, meta: Metadata) -> list[Op]:
        chroma = self.strength if self.chroma_strength is None else self.chroma_strength
        noisy = meta.replace(noise=self.noise and self.noise.model())
        return denoiser(noisy, self.strength, chroma)

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(
            noise=self.noise and self.noise.model().scaled((1 - self.strength) ** 2)
        )


def denoiser(meta: Metadata, luma: float, chroma: float, mosaic: CFA | None = None) -> list[Op]:
    """Return the ops that remove these shares of the deviation of the noise in `meta`.

    `mosaic` is the CFA that the RGB was interpolated from, if it still has that pattern's noise.
    """
    most = max(luma, chroma)
    noise = meta.noise and meta.noise.scaled(most**2)
    if noise is None or noise.negligible:
        return []
    return [WienerShrinkage(meta.replace(noise=noise), mosaic, luma / most, chroma / most)]


class WienerShrinkage(Neighbourhood):
    """Wiener shrinkage of each octave of luma and chroma, by its local energy against the noise."""

    margin, step = 2 ** len(OCTAVES) + 2 ** (len(OCTAVES) - 1) + 2, (2, 2)

    def __init__(self, meta: Metadata, mosaic: CFA | None, luma: float, chroma: float) -> None:
        self.meta, self.compander = (
            meta,
            None if meta.encoding.transfer else Compander.for_noise(meta),
        )
        self.shares = OCTAVES[:, None] * (DEMOSAICKED if mosaic else np.ones(3) * 1.5)
        self.shares *= np.square([luma, chroma, chroma])

    def filter(self, pixels: Array, grid: Grid) -> Array:
        # The noise's strength is smooth, so half the size will do for it.
        smooth, grid = arrays.halved(pixels), Grid(*(line[::2] for line in grid))
        if self.compander:
            variance = self.compander.deviation(self.compander.encode(smooth), grid, self.meta) ** 2
            pixels = self.compander.encode(pixels)
        else:
            variance = self.meta.variance(smooth, grid)
        variances = arrays.planar(arrays.mix(variance, OPPONENT**2) + 1e-20)
        planes = arrays.planar(arrays.mix(pixels, OPPONENT))
        rgb = arrays.mix(
            arrays.merge(list(map(_denoised, planes, variances, self.shares.T))), OPPONENT.T
        )
        return self.compander.decode(rgb) if self.compander else rgb


def _denoised(plane: Array, half_variance: Array, shares: Floats) -> Array:
    """One plane without its noise. The two coarse octaves are shrunk at half size."""
    if not shares.any():
        return plane
    noise, coarse = _two_octaves(plane, arrays.enlarged(half_variance, 2), shares[:2], 1)
    coarse_noise, _ = _two_octaves(arrays.halved(coarse), half_variance, shares[2:], 2)
    noise = arrays.weighted(noise, 1, arrays.enlarged(coarse_noise, 2), 1, in_place=True)
    return arrays.weighted(noise, -1, plane, 1, in_place=True)


def _two_octaves(fine: Array, variance: Array, shares: Floats, step: int) -> tuple[Array, Array]:
    """The noise in two octaves, the first of which has taps `step` apart, and what is left over."""
    noises = []
    for apart, share in zip((step, 2 * step), shares):
        taps = np.zeros(2 * apart + 1)
        taps[::apart] = 0.25, 0.5, 0.25
        coarse = arrays.blur(fine, taps)
        detail = fine - coarse
        energy = arrays.blur(detail * detail, (taps > 0) / (3 * share**0.5))
        detail = arrays.product(detail, variance, in_place=True)
        noises.append(
            arrays.quotient(detail, arrays.maximum(energy, variance, in_place=True), in_place=True)
        )
        fine = coarse
    return arrays.weighted(noises[0], 1, noises[1], 1, in_place=True), fine
