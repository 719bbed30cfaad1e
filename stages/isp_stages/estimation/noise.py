"""Estimates a frame's noise model from the frame itself."""

import numpy as np

from isp.arrays import Floats, median
from isp.config.camera import NoiseTerms
from isp.engine.plan import Plan
from isp.grid.cfa import CFA
from isp.grid.region import Shape
from isp_stages.estimation.squares import Squares, measure_squares
from isp_stages.estimation.statistics import quantile

SIDE = 8
# In pure noise, this quantile of the variances of `like_sites` is `SHARE` of the true variance.
QUANTILE, SHARE = 0.06, 0.49
# The same for `Squares.variance`, which has 32 degrees of freedom.
SQUARE_QUANTILE, SQUARE_SHARE = 0.2, 0.785
# A square with this many times the variance that the line gives holds detail.
DETAILED = 1.8
# Read noise in electrons, which decides where the frame has too few levels to tell.
USUAL_READ_NOISE = 3
# Each colour gets its own model where their variances differ by this factor.
UNLIKE_COLOURS = 1.5
NO_NOISE = NoiseTerms(shot=0, read=0)


def noise_of(plan: Plan) -> NoiseTerms:
    """Return the frame's own noise model, else a line through the quietest squares at each level.

    The terms hold before any gain, with white at 1.
    """
    meta = plan.meta
    if meta.noise:
        return NoiseTerms.of(meta.noise)
    if not (found := plan.patches(144)):
        return NO_NOISE
    patches = np.array([pixels / meta.gain.at(grid) for pixels, grid in found], np.float32)
    if meta.channels > 1:
        return _of_rgb(patches)
    valid = np.ones_like(patches)
    if missing := meta.sensor.missing:
        for own, (_, grid) in zip(valid, found):
            own -= missing.at(grid).reshape(-1, *own.shape)[0]
    squares = measure_squares(patches[..., 0], valid[..., 0], meta.cfa)
    return NO_NOISE if squares is None else _of_squares(squares)


def _of_rgb(patches: Floats) -> NoiseTerms:
    """Interpolation has emptied the highest frequencies of noise too, so they tell nothing."""
    found = np.hstack([np.reshape(like_sites(None, pixels), (2, -1)) for pixels in patches])
    level, variance = found[:, found[0] < 0.85]
    shot, read = _line(level.clip(0), variance / SHARE, QUANTILE, group=32)
    return NoiseTerms(shot=shot, read=read)


def _of_squares(squares: Squares) -> NoiseTerms:
    level, variance = (squares.weights * squares.levels).sum(1).clip(0), squares.variance
    flat = np.ones(len(level), bool)
    # Each round drops more of the squares that hold detail. Pure noise loses next to none.
    for _ in range(4):
        shot, read = _line(level[flat], variance[flat] / SQUARE_SHARE, SQUARE_QUANTILE, group=8)
        if not shot:
            return NO_NOISE
        flat = (variance < DETAILED * (shot * level + read)) & (variance > 1e-13)
        if flat.sum() < 16:
            break
    scales = _colour_scales(squares, shot, read)
    if scales.max() < UNLIKE_COLOURS * scales.min():
        return NoiseTerms(shot=shot, read=read)
    return NoiseTerms(shot=(shot * scales).tolist(), read=(read * scales).tolist())


def _line(level: Floats, variance: Floats, share: float, group: int) -> tuple[float, float]:
    """The shot and read terms through the `share` quantile of groups of at least `group` values."""
    noisy = variance > 1e-13
    if noisy.sum() < max(group, 0.25 * len(level)):
        return 0, 0
    level, variance = level[noisy], variance[noisy]
    groups = np.array_split(np.argsort(level), min(len(level) // group, 24))
    levels = np.array([median(level[members]) for members in groups])
    variances = np.array([quantile(variance[members], share) for members in groups])
    # For each level at which read and shot noise may be equal, the log of the shot term.
    knees = np.geomspace(1e-5, 10, 61)[:, None]
    logs = np.log(variances / (levels + knees))
    shots = np.sort(logs)[:, len(groups) // 4, None]
    # Detail only ever adds variance, so a level above the line counts for less than one below.
    # Neither counts for much when far off: compression leaves a sky with no noise at all.
    misfit = (np.log1p(4 * abs(logs - shots)) * np.where(logs > shots, 0.3, 0.45)).mean(1)
    unusual = abs(np.log(knees / USUAL_READ_NOISE**2) - shots)[:, 0]
    best = (misfit + 0.02 * unusual).argmin()
    shot = float(np.exp(shots[best, 0]))
    return shot, shot * float(knees[best, 0])


def _colour_scales(squares: Squares, shot: float, read: float) -> Floats:
    """Each colour's variance over the line's. They differ after a camera's own colour gains."""
    ratios = squares.variances / (shot * squares.levels.clip(0) + read)
    flat = (squares.weights * ratios).sum(1) < DETAILED
    if flat.sum() < max(32, len(flat) // 4):
        return np.ones(1)
    scales: Floats = median(ratios[flat].T)
    return scales if scales.min() > 0 else np.ones(1)


def like_sites(cfa: CFA | None, pixels: Floats) -> tuple[Floats, Floats]:
    """Return the level and the variance of each site of the CFA's tile, in small squares."""
    squares = _squares(pixels, SIDE, cfa.period if cfa else (1, 1))
    # Second differences along both axes cancel gradients and straight edges, and scale noise by 6.
    rough = np.diff(np.diff(squares, 2, axis=1), 2, axis=4) / 6
    return squares.mean((1, 4)), np.square(rough).mean((1, 4))


def _squares(pixels: Floats, count: int, period: Shape) -> Floats:
    """Shaped (square, period in it, site) along each axis, then channels."""
    rows, columns = (size // (side * count) for size, side in zip(pixels.shape, period))
    cut = pixels[: rows * period[0] * count, : columns * period[1] * count]
    return cut.reshape(rows, count, period[0], columns, count, period[1], pixels.shape[2])
