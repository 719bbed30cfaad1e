"""Estimates the noise model from the frame itself."""

import numpy as np

from isp.camera import NoiseTerms
from isp.plan import Plan

SIDE = 8
# In pure noise, this quantile of the blocks' variances is `SHARE` of the true variance.
QUANTILE, SHARE = 0.15, 0.66


def noise_of(plan: Plan) -> NoiseTerms:
    """The frame's own noise model, else a line through the quietest blocks at each level."""
    if plan.meta.noise:
        return NoiseTerms(shot=plan.meta.noise.shot.tolist(), read=plan.meta.noise.read.tolist())
    levels, variances = _blocks(plan)
    # Clipped blocks are quiet, and tell nothing.
    usable = (levels < 0.85 * plan.meta.clip) & (variances > 0)
    if usable.sum() < max(32, 0.25 * (levels < 0.85 * plan.meta.clip).sum()):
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
    """The level and the variance of small blocks of like sites, before any gain."""
    height, width = plan.meta.cfa.period if plan.meta.cfa else (1, 1)
    levels, variances = [np.zeros(0)], [np.zeros(0)]
    for pixels, grid in plan.patches():
        plain = pixels / plan.meta.gain.at(grid)
        rows, columns = len(plain) // (height * SIDE), plain.shape[1] // (width * SIDE)
        cut = plain[: rows * height * SIDE, : columns * width * SIDE]
        blocks = cut.reshape(rows, SIDE, height, columns, SIDE, width, plain.shape[2])
        # Second differences along both axes cancel gradients and straight edges, and scale noise by 6.
        rough = np.diff(np.diff(blocks, 2, axis=1), 2, axis=4) / 6
        levels.append(blocks.mean((1, 4)).ravel())
        variances.append(np.square(rough).mean((1, 4)).ravel())
    return np.concatenate(levels), np.concatenate(variances)
