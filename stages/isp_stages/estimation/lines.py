"""Measures the offsets of a mosaic's rows (axis 0) or columns (axis 1).

The code speaks of rows. For columns, the samples are transposed.
"""

from math import lcm

import cv2
import numpy as np

from isp import arrays
from isp.arrays import Floats, Indices
from isp.engine.lattice import Lattice, runs
from isp.engine.plan import Plan
from isp.model.metadata import Metadata
from isp_stages.estimation.statistics import quantile

# Offsets show as alike in both halves of the frame, by this correlation over so many rows.
CORRELATION, CERTAIN = 0.35, 6
# Beside a sample's noise: weaker offsets cannot be seen, and stronger ones are the scene's stripes.
WEAKEST, STRONGEST = 0.08, 2
BRIGHTEST = 0.8
# Each row is sampled in this many stretches, of about this many pixels.
STRETCHES, STRETCH = 48, 48
# So many rows are sampled at a time, so that memory does not grow with the frame.
BAND = 192
# Each row is compared with these later ones that hold the same colour.
LAGS = 1, 2, 4
# Those comparisons share their samples and their scene, so each counts for only this much.
TRUST = 0.15
# A stretch's weight falls with its errors in this many rows, and by this share with its own.
SPAN, OWN_ERROR = 11, 0.3


def deviation(plan: Plan, axis: int) -> float:
    """The deviation of the offsets, with white at 1. It is 0 unless they are beyond doubt."""
    lattice, meta = plan.lattice(), plan.meta
    assert lattice and meta.cfa
    step, (height, width) = meta.cfa.period[axis], lattice.side[:: -1 if axis else 1]
    samples = _ungained(lattice, meta, axis)
    width //= 3 if width % 3 == 0 else 1
    half = samples.shape[1] // width // 2
    if height < 6 * step or not half:
        return 0
    # Second differences of like sites, to which the offsets add 6 times their variance.
    rough: Floats = samples.reshape(-1, height, samples.shape[1])
    for _ in range(2):
        rough = rough[:, step:] - rough[:, :-step]
    rough, ones = rough.reshape(-1, width), np.full(width, 1 / width, np.float32)
    means = (rough @ ones).reshape(-1, samples.shape[1] // width)
    noise = (np.square(rough) @ ones).reshape(means.shape) - means**2
    # Clipped and painted areas are quiet, and tell nothing.
    usable = noise > 1e-12
    weights = usable / (cv2.blur(means**2, (1, SPAN)) + noise / width + 1e-14) ** 2
    sides = np.s_[:, :half], np.s_[:, -half:]
    totals = np.array([weights[side].sum(1, dtype=float) for side in sides])
    told = (totals > 0).all(0)
    if told.sum() < 2 * CERTAIN**2:
        return 0
    left, right = (
        np.array([(weights * means)[side].sum(1) for side in sides])[:, told] / totals[:, told]
    )
    # Medians see past the few rows in which an edge crosses the frame.
    together, apart = (arrays.median(abs(left + sign * right)) ** 2 / 0.455 for sign in (1, -1))
    agreement = np.mean(np.sign(left * right))
    if agreement < max(2 / np.pi * np.arcsin(CORRELATION), CERTAIN / np.sqrt(len(left))):
        return 0
    found = np.sqrt(max(together - apart, 0) / 24)
    quiet = np.sqrt(quantile(noise[usable], 0.2) / 6)
    return float(f"{found:.3g}") if WEAKEST * quiet < found < min(STRONGEST * quiet, 1) else 0


def offsets(plan: Plan, axis: int, deviation: float) -> Floats:
    """The most likely offset of each line, where offsets have this deviation."""
    meta, size = plan.meta, plan.meta.shape[axis]
    assert meta.cfa
    if not deviation:
        return np.zeros(size)
    masks = meta.cfa.masks.swapaxes(0, axis)
    counts, means = masks.sum(1)[np.arange(size) % len(masks)], _levels(plan, axis, masks)
    colours = [(rows, means[rows, :, c]) for c in range(3) for rows in np.nonzero(counts[:, c])]
    found: Floats = np.zeros(size)
    for _ in range(3):
        pairs = [
            _steps(rows, levels, found, lag, len(masks), deviation)
            for rows, levels in colours
            for lag in LAGS
            if len(rows) > lag
        ]
        if pairs:
            first, second, steps, weights = map(np.concatenate, zip(*pairs))
            found = _solved(first, second, steps, weights, found, deviation)
    return found.clip(-4 * deviation, 4 * deviation)


def _levels(plan: Plan, axis: int, masks: Floats) -> Floats:
    """The mean of each colour in each stretch of each row, shaped (rows, stretches, 3)."""
    meta, size, (down, across) = plan.meta, plan.meta.shape[axis], masks.shape[:2]
    spread = runs(meta.shape[1 - axis], across, STRETCHES, STRETCH + -STRETCH % across)
    masks = np.tile(masks, (1, spread.shape[1] // across, 1))
    shares = masks / masks.sum(1, keepdims=True).clip(1)
    means, step = np.empty((size, len(spread), 3), np.float32), lcm(down, BAND)
    for rows in np.split(np.arange(size), range(step, size - step // 2, step)):
        lattice = Lattice.at(plan.pixels, plan.ops, *[rows[None], spread][:: -1 if axis else 1])
        samples = _ungained(lattice, meta, axis).reshape(len(rows), *spread.shape)
        for phase, share in enumerate(shares):
            means[rows[phase::down]] = samples[phase::down] @ share
    return means


def _ungained(lattice: Lattice, meta: Metadata, axis: int) -> Floats:
    """The lattice's samples before any gain, with the lines as rows."""
    pixels = lattice.pixels
    if meta.sensor.applied_shading or (meta.colour_gains != 1).any():
        pixels = pixels / meta.gain.at(lattice.grid)
    return np.asarray(cv2.transpose(pixels) if axis else pixels[..., 0])


def _steps(
    rows: Indices, levels: Floats, found: Floats, lag: int, period: int, deviation: float
) -> tuple[Indices, Indices, Floats, Floats]:
    """Pairs of rows, by how much the second's offset exceeds the first's, and 1 over the variance.

    `levels` holds the mean of one colour in each stretch of these rows.
    """
    first, second = rows[:-lag], rows[lag:]
    steps = levels[lag:] - levels[:-lag]
    usable = (steps != 0) & (levels[lag:] < BRIGHTEST)
    errors = np.square(steps - (found[second] - found[first]).astype(np.float32)[:, None])
    weights = usable / (cv2.blur(errors, (1, SPAN)) + OWN_ERROR * errors + 1e-4 * deviation**2)
    totals = weights.sum(1, dtype=float)
    means = np.einsum("ij,ij->i", weights, steps) / (totals + 1e-9)
    # What returns in every period is a matter of black levels or gains.
    phase = first % period
    usual = np.bincount(phase, totals * means) / (np.bincount(phase, totals) + 1e-9)
    return first, second, means - usual[phase], TRUST * totals


def _solved(
    first: Indices, second: Indices, steps: Floats, weights: Floats, start: Floats, deviation: float
) -> Floats:
    """The offsets that fit the steps best, by conjugate gradients from `start`."""

    def gathered(pulls: Floats) -> Floats:
        return np.bincount(second, pulls, len(start)) - np.bincount(first, pulls, len(start))

    def applied(values: Floats) -> Floats:
        return gathered(weights * (values[second] - values[first])) + values / deviation**2

    found, residual = start, gathered(weights * steps) - applied(start)
    direction, energy = residual, residual @ residual
    for _ in range(20):
        change = applied(direction)
        length = energy / (direction @ change + 1e-30)
        found, residual = found + length * direction, residual - length * change
        before, energy = energy, residual @ residual
        direction = residual + energy / (before + 1e-30) * direction
    return found
