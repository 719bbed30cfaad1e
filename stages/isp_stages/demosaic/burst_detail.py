"""Gives a merged burst the detail that its samples hold, and that its mosaic could not."""

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.grid.region import Grid
from isp.model.burst import SAMPLE_SPREAD, merged_share
from isp.model.metadata import Metadata
from isp.ops import Neighbourhood

PATCH = np.array([0.25, 0.5, 0.25])
LUMA_WINDOW, COLOUR_WINDOW = arrays.gaussian(1.5, 2), arrays.gaussian(3.5, 1.7)
# An error's energy, in multiples of the noise's, from which it is believed in part and in full.
DOUBTFUL, CERTAIN = 1.1, 1.6
SUM = np.ones((1, 3))


class BurstDetail(Neighbourhood):
    """Moves demosaicked RGB towards the measured samples, where noise cannot explain the gap.

    A hand's shake lays every colour on nearly every pixel, so the samples show what demosaicking
    got wrong. This is a Wiener filter on that error: first on the part that all colours share, then
    on each colour in small patches, then on single pixels.
    """

    margin = 2 + len(LUMA_WINDOW) // 2 + 2 * (len(COLOUR_WINDOW) // 2)

    def __init__(self, meta: Metadata, denoise: float) -> None:
        """`meta` describes the merged mosaic, and `denoise` is the share of its noise to remove."""
        burst = meta.sensor.burst
        assert burst and burst.samples
        self.samples, self.count, self.denoise = burst.samples, burst.count, denoise
        self.gain = np.diag(meta.colour_gains * burst.scale)
        self.white = np.diag(meta.colour_gains * meta.capture.neutral_or_grey)
        self.meta = meta.as_rgb().replace(noise_map=None)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        guide, residual, count = self.samples.at(grid, pixels)
        guide = arrays.mix(guide, self.gain)
        # The guide came from the mosaic's other phase, so the two err in opposite ways. Where no
        # other frame agreed, it is the reference as that develops alone, which nothing beats.
        of_guide = (1 - merged_share(arrays.mix(count, SUM)) / 2) * self.denoise
        change = (pixels - guide) * arrays.spread(1 - of_guide)
        pixels = guide + change
        error = arrays.mix(residual, self.gain) - arrays.blur(change, SAMPLE_SPREAD)
        # Even without noise, a sample's place is not known exactly.
        variance = self.meta.variance(pixels, grid) * self.count + (0.002 * pixels) ** 2 + 1e-12
        precision = count / variance

        total = arrays.mix(precision, SUM @ self.white**2) + 1e-6
        shared = arrays.mix(precision * error, SUM @ self.white) / total
        luma = arrays.mix(_believed(shared, total, LUMA_WINDOW), self.white @ SUM.T)
        error = error - luma

        total = arrays.blur(precision, PATCH) + 1e-6
        of_patch = total * (total / (arrays.blur(precision, PATCH**2) + 1e-6))
        patch = _believed(arrays.blur(precision * error, PATCH) / total, of_patch, COLOUR_WINDOW)
        return pixels + luma + patch + _believed(error - patch, precision, COLOUR_WINDOW)


def _believed(error: Array, precision: Array, window: Floats) -> Array:
    """The part of a measured error that is not noise. `precision` is 1 over its variance, or 0."""
    measured = arrays.blur(precision.clip(0, 1e-3), window * 1e3**0.5)
    energy = arrays.blur(precision * error * error, window)
    excess = (energy - measured) * arrays.smoothstep(energy / (measured + 1e-3), DOUBTFUL, CERTAIN)
    signal_to_noise = excess * precision / (arrays.blur(precision, window) + 1e-6)
    return error * signal_to_noise / (1 + signal_to_noise)
