"""Estimates the colour of a scene's light.

Each possible light is a point on a grid of log chroma. The frame's surfaces and edges vote for
the points near their own colours, and a prior favours the lights that occur. The estimate is the
mean of the posterior. `WHITES` and `EDGES` were fitted on photographs under simulated lights.
"""

from typing import NamedTuple

import cv2
import numpy as np

from isp import colour
from isp.arrays import Floats
from isp.model.metadata import CaptureInfo
from isp_stages.estimation.statistics import quantile

# The grid's axes: the log of red over blue, and the log of green over their geometric mean.
WARMTH, GREENNESS = np.linspace(-2, 2, 81), np.linspace(-0.6, 1.8, 97)
# Reciprocal temperatures from 10,000 to 2,300 K. Most light is daylight, of about 5,500 K.
MIREDS = np.linspace(100, 435, 12)
DAYLIGHT, DAYLIGHT_SPREAD, DAYLIGHT_SHARE = 180, 28, 0.6
# White in a typical camera at 5,500 and 2,850 K, and how cameras differ, from makers' presets.
TYPICAL_WARMTHS, TYPICAL_GREENNESS, CAMERA_SPREAD = (-0.25, 0.65), 0.6, (0.21, 0.14)
# How far real lights lie from a camera's own curve of temperatures.
LIGHT_SPREAD = 0.09, 0.045
THUMBNAIL = 64


class Vote(NamedTuple):
    """The weight of one kind of evidence, and how far its colours stray from the light's."""

    weight: float
    cooler: float
    warmer: float
    pinker: float
    greener: float


WHITES, EDGES = Vote(2, 0.16, 0.17, 0.025, 0.03), Vote(8, 0.11, 0.18, 0.025, 0.035)
# Surfaces this near the estimate, in warmth and greenness, are taken for greys.
NEAR_GREY = 0.12, 0.04


def estimate_neutral(rgb: Floats, clipped: Floats, capture: CaptureInfo) -> Floats:
    """Return the camera's response to white, from a small picture in unbalanced camera RGB.

    `clipped` is shaped (rows, columns), and is 1 where the picture's colour is not to be trusted.
    """
    size = min(rgb.shape[1], THUMBNAIL), min(len(rgb), THUMBNAIL)
    small, spoilt = (cv2.resize(v, size, interpolation=cv2.INTER_AREA) for v in (rgb, clipped))
    usable = (spoilt == 0) & (small.min(2) > 0)
    if usable.sum() < 4:
        return _usual_white(capture)
    surfaces = small[usable].astype(float)
    brightness = surfaces.sum(1)
    edges = (small - cv2.blur(small, (3, 3)))[cv2.blur(1.0 - usable, (3, 3)) < 0.01].astype(float)
    # Shading and gloss move all colours the same way. Noise does so only a quarter of the time.
    strength, together = abs(edges).sum(1), abs(np.sign(edges).sum(1)) == 3
    share = strength[together].sum() / (strength.sum() + 1e-4 * brightness.sum())
    # What stands out of an even frame is dust or stars, which tell nothing of its light.
    varied = np.interp(quantile(brightness, 0.9) / quantile(brightness, 0.1), [1.5, 2], [0, 1])
    trust = float(np.interp(share, [0.3, 0.55], [0, 1]) * varied)
    bright = np.minimum(brightness / quantile(brightness, 0.995), 1) ** (4 * varied)

    votes = (2 - trust) * _votes(surfaces, bright, WHITES)
    votes += trust * _votes(abs(edges[together]), strength[together], EDGES)
    logs = votes + np.log(_prior(capture) + 1e-300)
    posterior = np.exp(logs - logs.max())
    posterior /= posterior.sum()
    mean = np.array([posterior.sum(1) @ WARMTH, posterior.sum(0) @ GREENNESS])
    warmth, greenness = _towards_greys(mean, surfaces)
    return np.asarray(np.exp([warmth / 2, greenness, -warmth / 2]))


def _towards_greys(light: Floats, surfaces: Floats) -> Floats:
    """One step of mean shift. The votes are broad, but true greys, such as a chart's, are exact."""
    offsets, brightness = np.transpose(_chroma(surfaces)) - light, surfaces.sum(1)
    weights = brightness * np.exp(-0.5 * np.square(offsets / NEAR_GREY).sum(1))
    return np.asarray(light + weights @ offsets / (weights.sum() + 0.02 * brightness.sum()))


def _chroma(rgb: Floats) -> tuple[Floats, Floats]:
    red, green, blue = np.log(np.maximum(rgb, 1e-30)).T
    return red - blue, green - (red + blue) / 2


def _votes(colours: Floats, weights: Floats, vote: Vote) -> Floats:
    """The log likelihood of each light on the grid."""
    # The root keeps one large surface from outvoting many small ones.
    counts = np.sqrt(_histogram(colours, weights))
    warmer, greener = (np.r_[axis[0] - axis[:0:-1], axis - axis[0]] for axis in (WARMTH, GREENNESS))
    warmer /= np.where(warmer > 0, vote.warmer, vote.cooler)
    greener /= np.where(greener > 0, vote.greener, vote.pinker)
    # A colour far from every possible light, such as a lawn's, pulls at none.
    kernel = -vote.weight * np.log1p(np.minimum(warmer[:, None] ** 2 + greener**2, 100))
    shares = counts / max(float(counts.sum()), 1e-30)
    return np.asarray(cv2.filter2D(shares, -1, kernel, borderType=cv2.BORDER_CONSTANT), float)


def _histogram(colours: Floats, weights: Floats) -> Floats:
    """Each colour is shared among four bins, so that the estimate moves smoothly with it."""
    shape = len(WARMTH), len(GREENNESS)
    axes = zip(_chroma(colours), (WARMTH, GREENNESS))
    places = np.array([(values - axis[0]) / (axis[1] - axis[0]) for values, axis in axes]).T
    inside = ((places >= 0) & (places < np.subtract(shape, 1))).all(1)
    places, counts = places[inside], np.zeros(shape)
    for corner in np.ndindex(2, 2):
        bins = places.astype(np.intp) + corner
        np.add.at(counts, tuple(bins.T), weights[inside] * (1 - abs(places - bins)).prod(1))
    return counts


def _prior(capture: CaptureInfo) -> Floats:
    """How likely each light on the grid is, before the frame is seen."""
    daylight = _bell(MIREDS - DAYLIGHT, DAYLIGHT_SPREAD)
    shares = DAYLIGHT_SHARE * daylight / daylight.sum() + (1 - DAYLIGHT_SHARE) / len(MIREDS)
    whites = [_white_at(1e6 / mired, capture) for mired in MIREDS]
    if whites[0] is None:
        slope = np.ptp(TYPICAL_WARMTHS) / (1e6 / 2850 - 1e6 / 5500)
        warmths = TYPICAL_WARMTHS[0] + slope * (MIREDS - 1e6 / 5500)
        greens = np.full(len(MIREDS), TYPICAL_GREENNESS)
        # An unknown sensor may be like no other, or its data balanced already.
        prior = _lights(warmths, greens, shares, CAMERA_SPREAD) + 1e-4
        known = capture.neutral_or_grey
    else:
        prior = _lights(*_chroma(np.array(whites)), shares, LIGHT_SPREAD)
        if capture.neutral is None:
            return prior
        known = capture.neutral
    return prior + _lights(*_chroma(known[None]), np.array([0.03]), LIGHT_SPREAD)


def _lights(warmths: Floats, greens: Floats, shares: Floats, spread: tuple[float, float]) -> Floats:
    """The density of a mixture of lights. Some, such as fluorescent tubes, are far greener."""
    across = GREENNESS - greens[:, None]
    tinted = 0.85 * _bell(across, spread[1]) + 0.15 * _bell(across, np.hypot(spread[1], 0.08))
    return np.asarray((shares * _bell(WARMTH[:, None] - warmths, spread[0])) @ tinted)


def _bell(values: Floats, deviation: float) -> Floats:
    """The normal density, cut off at three deviations so that no evidence leads further."""
    heights = np.exp(-0.5 * (values / deviation) ** 2) - np.exp(-4.5)
    return np.asarray(heights.clip(0) / (deviation * np.sqrt(2 * np.pi)))


def _white_at(kelvin: float, capture: CaptureInfo) -> Floats | None:
    return capture.profile.neutral(colour.light(kelvin)) if capture.profile else None


def _usual_white(capture: CaptureInfo) -> Floats:
    """For a frame that shows nothing: as shot, else daylight, else no gains."""
    daylight = _white_at(1e6 / DAYLIGHT, capture)
    if capture.neutral is None and daylight is not None and daylight.min() > 0:
        return daylight
    return capture.neutral_or_grey
