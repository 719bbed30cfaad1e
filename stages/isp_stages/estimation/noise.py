"""Estimates the noise model from the frame itself."""

from functools import partial

import numpy as np

from isp.arrays import Floats
from isp.config.camera import NoiseTerms
from isp.engine.plan import Plan
from isp.grid.cfa import CFA
from isp.grid.region import Shape

SIDE = 8
# In pure noise, this quantile of the blocks' variances is `SHARE` of the true variance.
QUANTILE, SHARE = 0.06, 0.49


def noise_of(plan: Plan) -> NoiseTerms:
    """The frame's own noise model, else a line through the quietest blocks at each level."""
    if plan.meta.noise:
        return NoiseTerms.of(plan.meta.noise)
    levels, variances = _blocks(plan)
    # Clipped blocks are quiet, and tell nothing.
    usable = (levels < 0.85) & (variances > 0)
    if usable.sum() < max(32, 0.25 * (levels < 0.85).sum()):
        return NoiseTerms(shot=0, read=0)
    order = np.argsort(levels[usable])
    groups = np.array_split(order, min(len(order) // 32, 16))
    level = np.array([np.median(levels[usable][group]) for group in groups]).clip(0)
    variance = (
        np.array([np.quantile(variances[usable][group], QUANTILE) for group in groups]) / SHARE
    )
    # Detail only ever adds variance, so the line that counts is the highest that stays below.
    knees = np.geomspace(1e-4, 1, 40)[:, None]
    shots = np.quantile(variance / (level + knees), 0.2, axis=1, keepdims=True)
    best = abs(np.log(variance / (shots * (level + knees)))).mean(1).argmin()
    return NoiseTerms(shot=shots[best, 0], read=shots[best, 0] * knees[best, 0])


def _blocks(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The level and the variance of each colour in small squares, before any gain."""
    cfa = plan.meta.cfa
    measure = (
        partial(_within_blocks, cfa) if cfa and (cfa.block or 1) > 1 else partial(like_sites, cfa)
    )
    found = [measure(pixels / plan.meta.gain.at(grid)) for pixels, grid in plan.patches(144)]
    levels, variances = (np.concatenate([[], *(pair[i].ravel() for pair in found)]) for i in (0, 1))
    return levels, variances


def like_sites(cfa: CFA | None, pixels: Floats) -> tuple[Floats, Floats]:
    """The level and the variance of each site of the tile, in small squares."""
    squares = _squares(pixels, SIDE, cfa.period if cfa else (1, 1))
    # Second differences along both axes cancel gradients and straight edges, and scale noise by 6.
    rough = np.diff(np.diff(squares, 2, axis=1), 2, axis=4) / 6
    return squares.mean((1, 4)), np.square(rough).mean((1, 4))


def _within_blocks(cfa: CFA, pixels: Floats) -> tuple[Floats, Floats]:
    """From neighbours: like sites lie so far apart that texture passes for noise."""
    size, (top, left) = cfa.block or 1, cfa.offset
    count = 4 if size == 2 else 2
    squares = _squares(pixels[top:, left:], count, cfa.period)[..., 0]
    rows, columns = len(squares), squares.shape[3]
    blocks = squares.reshape(rows, count, 2, size, columns, count, 2, size)
    rough = np.diff(np.diff(blocks, axis=3), axis=7) / 2
    return blocks.mean((1, 3, 5, 7)), np.square(rough).mean((1, 3, 5, 7))


def _squares(pixels: Floats, count: int, period: Shape) -> Floats:
    """Shaped (square, period in it, site) along each axis, then channels."""
    rows, columns = (size // (side * count) for size, side in zip(pixels.shape, period))
    cut = pixels[: rows * period[0] * count, : columns * period[1] * count]
    return cut.reshape(rows, count, period[0], columns, count, period[1], pixels.shape[2])
