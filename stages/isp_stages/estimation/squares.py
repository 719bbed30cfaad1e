"""Measures the level and the noise of a mosaic in small squares.

Sensor noise is white, while even the finest texture leaves part of the spectrum nearly empty. So
a square's noise is read from its quietest frequencies.
"""

from functools import cache
from math import erf, pi, sqrt
from typing import NamedTuple

import numpy as np

from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp.grid.region import Region, Shape

# A square's least side in pixels, the bands of its spectrum along each axis, and how many count.
SQUARE, BANDS, QUIET_BANDS = 16, 4, 2


class Squares(NamedTuple):
    """The measurements of each unclipped square. All but the first are (squares, colours)."""

    variance: Floats
    """At the quietest frequencies. It is a mean of the colours' variances, by `weights`."""
    weights: Floats
    levels: Floats
    variances: Floats
    """From the differences of like sites, which texture raises."""


def measure_squares(patches: Floats, valid: Floats, cfa: CFA | None) -> Squares | None:
    """Measure patches shaped (count, rows, columns), with white at 1. None if they are too small.

    Each starts at a corner of the CFA's tile. `valid` has their shape, with 0 at missing samples.
    """
    period = cfa.period if cfa else (1, 1)
    height, width = (max(-(-SQUARE // side), 2) * side for side in period)
    if patches.shape[1] < height or patches.shape[2] < width:
        return None
    shape = height, width
    colours = Region.whole(shape).grid.repeat(cfa.tile) if cfa else np.zeros(shape, np.intp)
    masks = np.eye(colours.max() + 1, dtype=np.float32)[colours]
    sites = masks.reshape(height * width, -1)
    samples, valid = _cut(patches * valid, shape), _cut(valid, shape)
    counts = valid @ sites
    levels = samples @ sites / counts.clip(1)

    # With its colours evened out, a texture is one grey picture at the full resolution.
    evening = 1 / np.maximum(levels, 0.2 * levels.max(1, keepdims=True)).clip(1e-9)
    evening /= np.sqrt((evening**2 * counts).sum(1, keepdims=True).clip(1e-9) / len(sites))
    detail = (samples - levels @ sites.T) * valid
    variance = _quietest((detail * (evening @ sites.T)).reshape(len(patches), -1, *shape))
    weights = evening**2 * counts / len(sites)
    variances = _of_like_sites(detail.reshape(-1, *shape), masks, period)
    variances *= sites.sum(0) / counts.clip(1)

    # Noise that was cut off at black looks weaker than it is, and lifts the level.
    cut_off = samples.min(1) > -0.3 * np.sqrt(variance)
    levels[cut_off], kept = _before_clipping(levels[cut_off], variances[cut_off])
    variance[cut_off] /= (weights[cut_off] * kept).sum(1).clip(1e-9)
    variances[cut_off] /= kept

    # A sensor may clip below its stated white level, so a bright plateau counts too.
    top = samples.max(1)
    plateau = (samples > 0.9999 * top[:, None]).mean(1) > 0.03
    usable = (top < np.where(plateau, 0.5, 0.98)) & (counts.min(1) > 0)
    return Squares(variance[usable], weights[usable], levels[usable], variances[usable])


def _cut(patches: Floats, shape: Shape) -> Floats:
    """One row for each whole square of each patch."""
    (count, rows, columns), (height, width) = patches.shape, shape
    whole = patches[:, : rows // height * height, : columns // width * width]
    squares = whole.reshape(count, rows // height, height, columns // width, width)
    return squares.swapaxes(2, 3).reshape(-1, height * width)


def _quietest(squares: Floats) -> Floats:
    """The power of each square at the frequencies that are quietest in the rest of its patch."""
    (down, rows), (across, columns) = map(_cosines, squares.shape[2:])
    power = np.square(down @ squares @ across.T)
    bands = (rows @ power @ columns.T).reshape(*squares.shape[:2], BANDS**2)
    # A square that chose for itself would take its luck for quiet. Ties go to high frequencies.
    logs = np.log(bands + 1e-30)
    chosen = np.argsort(logs.sum(1, keepdims=True) - logs - 1e-2 * np.arange(BANDS**2))
    return np.asarray(np.take_along_axis(bands, chosen[..., :QUIET_BANDS], 2).mean(2).ravel())


@cache
def _cosines(size: int) -> tuple[Floats, Floats]:
    """The orthonormal DCT, and the matrix that averages its frequencies in `BANDS` bands."""
    steps = np.arange(size)
    basis = np.cos(pi * np.outer(steps, steps + 0.5) / size)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    bands = steps * BANDS // size == np.arange(BANDS)[:, None]
    return basis.astype(np.float32), (bands / bands.sum(1, keepdims=True)).astype(np.float32)


def _of_like_sites(squares: Floats, masks: Floats, period: Shape) -> Floats:
    """Each colour's variance, from differences along both axes, which cancel gradients."""
    rough = squares[:, period[0] :] - squares[:, : -period[0]]
    rough = rough[:, :, period[1] :] - rough[:, :, : -period[1]]
    sites = masks[: rough.shape[1], : rough.shape[2]].reshape(-1, masks.shape[2])
    return np.asarray(np.square(rough).reshape(-1, len(sites)) @ (sites / sites.sum(0) / 4))


def _before_clipping(levels: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean of normal noise before it was clipped at 0, and the share of its variance kept."""
    z = np.linspace(-1, 4, 26)
    above = np.array([0.5 + 0.5 * erf(value / sqrt(2)) for value in z])
    density = np.exp(-(z**2) / 2) / sqrt(2 * pi)
    mean = z * above + density
    kept = (z**2 + 1) * above + z * density - mean**2
    seen, ratios = levels / np.sqrt(variances + 1e-30), mean / np.sqrt(kept)
    return levels * np.interp(seen, ratios, z / mean).clip(0), np.interp(seen, ratios, kept)
