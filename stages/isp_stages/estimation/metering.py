"""Meters a frame for automatic exposure."""

import numpy as np

from isp import arrays, colour
from isp.arrays import Floats
from isp_stages.estimation.statistics import quantile

GREY = 0.18
MOST_STOPS = 3.0
# How bright small lights may become, and large ones, which the tone curve rolls off.
SMALL_CEILING, LARGE_CEILING = 0.5, 1.5
# The shares of the frame up to which lights are small, and from which they are large.
SMALL_AREA, LARGE_AREA = 0.03, 0.1
# By their share of the frame's light, lights are glints, a night's lamps or the subject.
GLINTS, LAMPS, SUBJECT = 0.08, (0.25, 0.55), 0.8
# Lamps may burn out by this many stops, so that what they light can be seen.
NIGHT_STOPS = 1.2


def automatic_stops(pixels: Floats) -> float:
    """Return the stops, from 0 to `MOST_STOPS`, by which to brighten linear samples of a frame.

    It changes smoothly with the scene, so that like frames get like exposures.
    """
    luma = arrays.mix(pixels, colour.LUMA) if pixels.shape[-1] == 3 else pixels
    middle, bright = (max(quantile(luma, share), 1e-6) for share in (0.5, 0.99))
    # Only most of the way to grey, so that a dark scene stays darker than a bright one.
    stops: float = min(0.65 * np.log2(GREY / middle), np.log2(LARGE_CEILING / bright))
    # A little more where nothing in the frame would be bright.
    stops = min(max(stops, min(np.log2(0.55 / bright), 0.7)), MOST_STOPS)
    # A deep colour is darker than its strongest channel, but pales when that clips.
    headroom, share = _lights(
        np.sqrt(luma.clip(0) * abs(arrays.across_channels("maximum", pixels)))
    )
    spared = min(stops, headroom)
    at_night = min(stops, max(headroom, NIGHT_STOPS))
    chosen = np.interp(share, [GLINTS, *LAMPS, SUBJECT], [stops, at_night, at_night, spared])
    return max(float(chosen), 0)


def _lights(brightness: Floats) -> tuple[float, float]:
    """The stops that the brightest parts can take, and their share of the frame's light."""
    levels = np.sort(brightness, None).clip(1e-6, 1e6).astype(float)
    # The very brightest samples may be hot pixels or stars.
    levels = levels[: len(levels) - len(levels) // 8000]
    top = np.average(levels, weights=levels * levels * levels)
    lit = np.interp(levels, [top / 4, top / 2], [0, 1])
    ceiling = np.interp(lit.mean(), [SMALL_AREA, LARGE_AREA], [SMALL_CEILING, LARGE_CEILING])
    # Weighted by more than its light, a moon outweighs the glow of all the sky around it.
    return float(np.log2(ceiling / top)), float(np.average(lit, weights=levels * np.sqrt(levels)))
