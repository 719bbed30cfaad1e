"""Gives a merged burst the detail that its samples hold, and that its mosaic could not."""

import numpy as np

from isp import arrays
from isp.arrays import Array
from isp.grid.region import Grid
from isp.model.metadata import Metadata
from isp.ops import Neighbourhood

NEIGHBOURS = np.array([0.25, 0.5, 0.25])
WINDOW = arrays.gaussian(2, 2)
# An error's energy, in multiples of the noise's, from which it is believed in part and in full.
DOUBTFUL, CERTAIN = 1.5, 2.4
FEW_SAMPLES = 1, 4


class BurstDetail(Neighbourhood):
    """Moves demosaicked RGB towards the measured samples, where noise cannot explain the gap.

    A hand's shake lays every colour on nearly every pixel, so the samples show what demosaicking
    got wrong. It is a Wiener filter on that error: first of small patches, then of single pixels.
    """

    margin = 2 * (len(WINDOW) // 2) + 1

    def __init__(self, meta: Metadata, denoise: float) -> None:
        """`meta` describes the merged mosaic, and `denoise` is the share of its noise to remove."""
        assert meta.sensor.burst and meta.sensor.burst.samples
        self.samples, self.count = meta.sensor.burst.samples, meta.sensor.burst.count
        self.gain = np.diag(meta.colour_gains * meta.sensor.burst.scale)
        self.denoise = denoise
        self.meta = meta.as_rgb().replace(noise_map=None)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        guide, residual, count = self.samples.at(grid, pixels)
        # Where no other frame agreed, nothing beats the reference as its own CFA develops.
        merged = arrays.smoothstep(arrays.mix(count, np.ones((1, 3))), *FEW_SAMPLES)
        alone = arrays.spread((1 - merged) * self.denoise)
        pixels = pixels + alone * (arrays.mix(guide, self.gain) - pixels)
        error = arrays.mix(guide + residual, self.gain) - pixels
        # Even without noise, a sample's place is not known exactly.
        variance = self.meta.variance(pixels, grid) * self.count + (0.002 * pixels) ** 2 + 1e-12
        precision = count / variance
        total = arrays.blur(precision, NEIGHBOURS) + 1e-6
        of_patch = total * (total / (arrays.blur(precision, NEIGHBOURS**2) + 1e-6))
        coarse = _believed(arrays.blur(precision * error, NEIGHBOURS) / total, of_patch)
        return pixels + coarse + _believed(error - coarse, precision)


def _believed(error: Array, precision: Array) -> Array:
    """The part of a measured error that is not noise. `precision` is 1 over its variance, or 0."""
    measured = arrays.blur(precision.clip(0, 1e-3), WINDOW) * 1e3
    energy = arrays.blur(precision * error * error, WINDOW)
    excess = (energy - measured) * arrays.smoothstep(energy / (measured + 1e-3), DOUBTFUL, CERTAIN)
    signal_to_noise = excess * precision / (arrays.blur(precision, WINDOW) + 1e-6)
    return error * signal_to_noise / (1 + signal_to_noise)
