"""Models the leak of light between neighbouring photosites, and measures it in a frame."""

import numpy as np

from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp.model.flaws import Leak
from isp_stages.estimation.sites import Responses, polynomials, smooth_fit, tempered

# A term counts from so many standard errors, and the leak from this share.
CERTAIN, SMALLEST = 5, 0.003
# What a term that the frame says nothing of may be, and the most that a sensor shows.
USUAL, LARGEST = 0.03, 0.1


def excess(cfa: CFA, leak: Leak, places: Floats) -> Floats:
    """How much more of each colour a site takes in than the mean site of its own colour.

    `places`, (..., 2), count from the frame's centre, with the corners at 1. The result is shaped
    (..., sites, 3).
    """
    return np.asarray(np.moveaxis(_terms(cfa, leak, places), 0, -1) @ leak)


def measure(seen: Responses | None, cfa: CFA) -> Leak | None:
    """The leak, if the sites' differences follow the scene's colour as a leak would make them."""
    if seen is None:
        return None
    leak, weights, smooth = Leak(0, 0, 0), seen.weights, polynomials(seen.places, 3)
    for _ in range(4):
        terms = (_terms(cfa, leak, seen.places) * seen.colours).sum(-1)
        # Whatever varies smoothly over the frame may be unequal gains, and is no evidence.
        values = np.concatenate([terms, seen.excess[None]])
        values = values - smooth @ smooth_fit(values, weights, smooth)[0]
        products = values.reshape(4, -1) @ (values * weights).reshape(4, -1).T
        precision = products[:3, :3] + np.eye(3) / USUAL**2
        found = np.linalg.solve(precision, products[:3, 3])
        residuals = values[3] - np.tensordot(found, values[:3], 1)
        leak = Leak(*found.clip(-LARGEST, LARGEST).round(4).tolist())
        # The sites of a square err together, so the errors are judged by whole squares.
        pulls = (values[:3] * residuals * weights).sum(-1)
        spread = np.linalg.solve(precision, pulls)
        weights = tempered(seen.weights, residuals)
    # Without blocks, only the difference between the two leaks shows.
    contrasts = np.vstack([np.eye(3), [1, -1, 0]])
    covariance = spread @ spread.T + np.linalg.inv(precision)
    errors = np.sqrt((contrasts @ covariance * contrasts).sum(1))
    certain = abs(contrasts @ found) > np.maximum(CERTAIN * errors, SMALLEST)
    return leak if certain.any() and abs(found).max() < LARGEST else None


def _terms(cfa: CFA, leak: Leak, places: Floats) -> Floats:
    """`excess` for a unit of each of the leak's three terms, along a new first axis."""
    own = cfa.masks.reshape(-1, 3)
    (above, below), (left, right) = (
        [np.roll(cfa.masks, side, axis).reshape(-1, 3) - own for side in (1, -1)] for axis in (0, 1)
    )
    y, x = (places[..., axis, None, None] for axis in (0, 1))
    slant = y * (above - below) + x * (left - right)
    terms = np.stack(np.broadcast_arrays(above + below, left + right, slant))
    means = (own / own.sum(0)).T
    # The colours that a mosaic shows are its means, which the leak has mixed.
    mixing = np.eye(3) + means @ (leak.down * (above + below) + leak.across * (left + right))
    return np.asarray((terms - own @ (means @ terms)) @ np.linalg.inv(mixing))
