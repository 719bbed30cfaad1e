"""Measures the gains that even out the sites of each colour, as a smooth field over the frame."""

from typing import NamedTuple

import numpy as np

from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp.grid.region import Shape
from isp_stages.estimation.sites import Responses, nodes, polynomials, smooth_fit, tempered

# Beyond the second, a difference is no mismatch between photosites, but a split exposure.
SMALLEST, LARGEST = 0.003, 0.3
# The chi-square by which a field must explain the frame better, and a square worse to be harmed.
EVIDENCE, HARM = 40, 16
# And so much for each measurement, since no scene is quite without a pattern.
SLACK = 0.08
# A screen is in part of the frame and a sensor's pattern in all of it, so few squares may suffer.
MOST_HARMED = 0.1
NODES = 9
# A pattern follows the scene from this size and chi-square, in this share of the squares.
STRONG, CERTAIN, WIDESPREAD = 0.015, 25, 0.12


class _Field(NamedTuple):
    degree: int
    coefficients: Floats
    residuals: Floats
    """Of each square, when the other squares predict it."""


def measure(seen: Responses, cfa: CFA, shape: Shape) -> tuple[Floats | None, Responses]:
    """A tile of gains or a grid of tiles from edge to edge, and the responses after them.

    The gains are None where the sites are equal.
    """
    lit = (seen.weights > 0).any(1)
    field = _best_field(seen, int(lit.sum()))
    if field is None:
        return None, seen
    change = field.residuals**2 - seen.excess**2
    harmed = (tempered(seen.weights, seen.excess) * change).sum(1) > HARM
    fitted = (polynomials(seen.places, field.degree) @ field.coefficients)[lit]
    if harmed.sum() > MOST_HARMED * lit.sum() or not SMALLEST < abs(fitted).max() < LARGEST:
        return None, seen
    places = nodes(shape, NODES if field.degree else 1)
    excess = polynomials(places, field.degree) @ field.coefficients
    # Beyond the squares that had light, a polynomial runs wild.
    slack = np.ptp(fitted, axis=0) / 4
    excess = excess.clip(fitted.min(0) - slack, fitted.max(0) + slack)
    gains = 1 / (1 + excess.reshape(*places.shape[:2], *cfa.period))
    return gains if field.degree else gains[0, 0], seen._replace(excess=field.residuals)


def follows_scene(seen: Responses, cfa: CFA) -> bool:
    """Whether much of the frame has a strong pattern that is the same in the blocks of all colours.

    A screen at the CFA's pitch has none, since its sign changes from one block to the next.
    """
    block = cfa.block or 1
    shape = len(seen.excess), 2, block, 2, block
    if block == 1 or len(seen.excess) < 12:
        return False
    excess, weights = (values.reshape(shape) for values in seen[:2])
    common = excess.mean((1, 3), keepdims=True)
    strength, differences = (np.square(v).mean((1, 2, 3, 4)) for v in (common, excess - common))
    certain = (weights * common**2).sum((1, 2, 3, 4)) > CERTAIN * block**2
    patterned = certain & (strength > STRONG**2) & (strength > 4 * differences)
    return bool(patterned.mean() > WIDESPREAD)


def _best_field(seen: Responses, squares: int) -> _Field | None:
    """The polynomial whose degree predicts each square best from the others, if any is needed."""
    best, least = None, _loss(seen, seen.excess) - EVIDENCE - SLACK * (seen.weights > 0).sum()
    for degree in range(4):
        # Three squares for each term.
        if squares >= 3 * (degree + 1) * (degree + 2) // 2:
            field = _fitted(seen, degree)
            if (loss := _loss(seen, field.residuals)) < least:
                best, least = field, loss - EVIDENCE / 4
    return best


def _fitted(seen: Responses, degree: int) -> _Field:
    terms, weights = polynomials(seen.places, degree), seen.weights
    for _ in range(4):
        coefficients, covariance = smooth_fit(seen.excess, weights, terms)
        leverage = weights * (terms @ covariance * terms).sum(-1).T
        residuals = (seen.excess - terms @ coefficients) / (1 - leverage).clip(0.05)
        weights = tempered(seen.weights, residuals)
    return _Field(degree, coefficients, residuals)


def _loss(seen: Responses, residuals: Floats) -> float:
    """Chi-square, but growing only by its logarithm in a square whose scene has a pattern."""
    counts = (seen.weights > 0).sum(1).clip(1)
    misfit = (seen.weights * residuals**2).sum(1) / counts
    return float(counts @ np.minimum(misfit, 1 + np.log(misfit.clip(1))))
