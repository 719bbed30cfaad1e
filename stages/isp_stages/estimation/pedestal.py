"""Estimates the black level of a frame whose file gives none."""

import numpy as np

from isp.arrays import Floats
from isp.engine.plan import Plan
from isp_stages.estimation.noise import like_sites

# Sensors' default pedestals, as shares of the range of codes.
USUAL_PEDESTALS = np.array([16, 32, 42, 50, 60, 64, 128]) / 1024
# An estimate that lies further below the darkest part than this is extrapolated too far.
MAX_REACH = 1.6
# In pure noise, the median of the squares' variances is 1.9 times their 6% quantile.
NOISE_SPREAD = 2.3
GROUPS, GROUP_SIZE = 24, 48


def likely_black(plan: Plan) -> float | None:
    """Estimate the black level, in codes, of a plan that still holds sensor codes.

    The result is one of the usual pedestals, under the darkest part of the frame. It is None
    unless the noise or the colours point to it, as in a frame whose black is 0.
    """
    cfa, white = plan.meta.cfa, float(plan.meta.sensor.levels.white.max())
    found = [like_sites(cfa, pixels) for pixels, _ in plan.patches(128, across=6)]
    if sum(level.size for level, _ in found) < 8 * GROUP_SIZE:
        return None
    # One row for each square, and one column for each site of the tile.
    level, variance = (
        np.vstack([np.moveaxis(a, 1, 2).reshape(-1, a[0, :, 0].size) for a in arrays])
        for arrays in zip(*found)
    )
    darkest, usual = np.quantile(level, 0.002), USUAL_PEDESTALS * 2 ** np.ceil(np.log2(white))
    possible = usual[(usual <= 1.01 * darkest) & (darkest < MAX_REACH * usual)]
    if not len(possible):
        return None
    usable = (level < 0.8 * white) & (variance > 0)
    if (zero := _where_noise_vanishes(level[usable], variance[usable])) is not None:
        # Read noise puts it under black.
        possible = possible[(possible >= zero) & (possible < 1.25 * zero)]
        return float(possible[0]) if len(possible) else None
    if cfa is None:
        return None
    colours = level @ (cfa.masks / cfa.masks.sum((0, 1))).reshape(-1, 3)
    misses = np.sort(abs(possible[:, None] / _where_colours_meet(colours) - 1))
    # One of red and blue is often too near to green to give more than a rough level.
    possible = possible[(misses < [0.03, 0.1]).all(1)]
    return float(possible[0]) if len(possible) else None


def _where_noise_vanishes(level: Floats, variance: Floats) -> float | None:
    """The least level at which a line through the flat squares' variances may reach 0."""
    if len(level) < 8 * GROUP_SIZE:
        return None
    groups = np.array_split(np.argsort(level), min(len(level) // GROUP_SIZE, GROUPS))
    quiet, middle = np.array([np.quantile(variance[group], [0.06, 0.5]) for group in groups]).T
    # Texture grows with the level too, but differs far more from square to square.
    flat = middle < NOISE_SPREAD * quiet
    x, y = np.array([np.median(level[group]) for group in groups])[flat], middle[flat]
    if len(np.unique(x)) < 4:
        return None
    (slope, offset), covariance = np.polyfit(x, y, 1, w=1 / y, cov=True)
    if slope <= 8 * np.sqrt(covariance[0, 0]):
        return None
    lever = np.array([-offset / slope, 1])
    return float(lever[0] - 2 * np.sqrt(lever @ covariance @ lever) / slope)


def _where_colours_meet(colours: Floats) -> Floats:
    """The levels at which the shadows' green would equal their red, and their blue.

    A sensor is more sensitive to green, so the colours part as they rise from black.
    """
    low, high = np.quantile(colours, [0.002, 0.05], axis=0)
    rise, lead = (high - low)[::2], low[1] - low[::2]
    gained = high[1] - high[::2] - lead
    if (gained <= 0.25 * rise).any():
        return np.full(2, np.inf)
    return np.asarray(low[::2] - lead * rise / gained).clip(1e-9)
