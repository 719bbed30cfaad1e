"""Gives a merged burst the detail that its samples hold, and that its mosaic could not."""

from typing import NamedTuple

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.grid.region import Grid
from isp.model.burst import SAMPLE_SPREAD, merged_share
from isp.model.metadata import Metadata, Noise
from isp.ops import Neighbourhood

SUM, LUMA = np.ones((1, 3)), np.array([[0.25, 0.5, 0.25]])
# The energy, in multiples of the noise's, beyond which a measured error counts as a true one.
NOISE_ENERGY = 1.2
# Where the two phases of the mosaic disagree, within this window, demosaicking has erred.
PHASE_WINDOW = arrays.gaussian(1.2, 1.6)
# Within this window each colour is drawn towards a linear function of luma, by this share.
LINE_WINDOW, LINE_SHARE = arrays.gaussian(0.7, 2), 0.45


class Band(NamedTuple):
    """One scale of a Wiener filter on the error that the samples measure."""

    patch: Floats
    """The taps over which the error is averaged."""
    window: Floats
    """The taps over which its energy is."""
    of_disagreement: float
    """The share of the phases' squared difference that is expected as error in any case."""

    @property
    def margin(self) -> int:
        return len(self.patch) // 2 + len(self.window) // 2

    def believed(self, error: Array, precision: Array, disagreement: Array) -> Array:
        """The part of an error that is not noise. `precision` is 1 over its variance."""
        if len(self.patch) > 1:
            total = arrays.blur(precision, self.patch)
            error = arrays.blur(precision * error, self.patch) / total
            precision = total * (total / arrays.blur(precision, self.patch**2))
        excess = arrays.blur(precision * error * error, self.window) - NOISE_ENERGY
        variance = arrays.at_least(excess, 0, in_place=True) / arrays.blur(precision, self.window)
        variance = arrays.weighted(variance, 1, disagreement, self.of_disagreement, in_place=True)
        signal_to_noise = arrays.product(variance, precision, in_place=True)
        share = arrays.quotient(signal_to_noise, 1 + signal_to_noise, in_place=True)
        return arrays.product(share, error, in_place=True)


# These figures were fitted to bursts made of the training pictures.
SHARED = Band(np.ones(1), arrays.gaussian(1.8, 1.6), 0.6)
COARSE = Band(arrays.gaussian(1.5, 2), arrays.gaussian(4.5, 1.5), 0.15)
MIDDLE = Band(arrays.gaussian(0.6, 1.6), arrays.gaussian(3.5, 1.7), 0.25)
FINE = Band(np.ones(1), arrays.gaussian(3, 1.6), 0.05)


class BurstDetail(Neighbourhood):
    """Moves demosaicked RGB towards the measured samples, where noise cannot explain the gap.

    A hand's shake lays every colour on nearly every pixel, so the samples show what demosaicking
    got wrong. This is a Wiener filter on that error: first on the part that all colours share, then
    on each colour from coarse to fine.
    """

    margin = (
        len(SAMPLE_SPREAD) // 2
        + 2 * (len(LINE_WINDOW) // 2)
        + sum(band.margin for band in (SHARED, COARSE, MIDDLE, FINE))
    )

    def __init__(self, meta: Metadata, denoise: float) -> None:
        """`meta` describes the merged mosaic, and `denoise` is the share of its noise to remove."""
        burst = meta.sensor.burst
        assert burst and burst.samples and burst.sample_noise
        self.samples, self.denoise = burst.samples, denoise
        self.gain = np.diag(meta.colour_gains * burst.scale)
        self.white = np.diag(meta.colour_gains * meta.capture.neutral_or_grey)
        self.meta = meta.as_rgb().replace(noise=Noise(*burst.sample_noise), noise_map=None)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        guide, residual, count = self.samples.at(grid, pixels)
        guide = arrays.mix(guide, self.gain)
        # The guide came from the mosaic's other phase, so the two err in opposite ways. Where no
        # other frame agreed, it is the reference as that develops alone, which nothing beats.
        merged = arrays.spread(merged_share(arrays.mix(count, SUM)))
        apart = pixels - guide
        change = apart * (1 - (1 - merged / 2) * self.denoise)
        pixels = guide + change
        error = arrays.mix(residual, self.gain) - arrays.blur(change, SAMPLE_SPREAD)
        # Even without noise, a sample's place is not known exactly.
        variance = self.meta.variance(pixels, grid) + (0.002 * pixels) ** 2 + 1e-12
        precision = count / variance + 1e-4
        merged = merged * self.denoise
        disagreement = arrays.blur((apart * merged) ** 2, PHASE_WINDOW)

        to_grey = np.linalg.inv(self.white)
        total = arrays.mix(precision, SUM @ self.white**2)
        shared = arrays.mix(precision * error, SUM @ self.white) / total
        shared = SHARED.believed(shared, total, arrays.mix(disagreement, LUMA @ to_grey**2))
        mended = arrays.mix(shared, self.white @ SUM.T)
        for band in COARSE, MIDDLE:
            mended = mended + band.believed(error - mended, precision, disagreement)
        mended = mended + LINE_SHARE * merged * _to_colour_line(pixels + mended, LUMA @ to_grey)
        return pixels + mended + FINE.believed(error - mended, precision, disagreement)


def _to_colour_line(rgb: Array, to_luma: Floats) -> Array:
    """The change that makes each colour a linear function of luma nearby: a guided filter."""
    luma = arrays.spread(arrays.mix(rgb, to_luma))
    mean_luma, mean = arrays.blur(luma, LINE_WINDOW), arrays.blur(rgb, LINE_WINDOW)
    covariance = arrays.blur(luma * rgb, LINE_WINDOW) - mean_luma * mean
    variance = arrays.at_least(arrays.blur(luma * luma, LINE_WINDOW) - mean_luma**2, 0)
    # Where luma is flat the line goes through black, as shading does.
    slope = (covariance + 1e-4 * mean) / (variance + 1e-4 * (arrays.at_least(mean_luma, 0) + 0.005))
    offset = mean - slope * mean_luma
    return arrays.blur(slope, LINE_WINDOW) * luma + arrays.blur(offset, LINE_WINDOW) - rgb
