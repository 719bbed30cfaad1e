"""Fits white balance, a colour matrix and the light across the chart to 24 patches."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from isp.arrays import Floats
from isp_tuning.calibrate import chart
from isp_tuning.metrics.cielab import lab

OFF_DIAGONAL = ~np.eye(3, dtype=bool)
# Parameters are three log gains, six elements of the matrix, and any terms of the log of the light.
GAINS, ELEMENTS, LIGHT = slice(0, 3), slice(3, 9), slice(9, None)
# Five more terms always fit a little better. They count only if they cut the error to this share.
WORTHWHILE = 0.75


class MatrixFit(NamedTuple):
    """What takes a chart's patches in camera RGB to linear sRGB."""

    gains: Floats
    """For red, green and blue. They hold the exposure too."""
    matrix: Floats
    """Its rows sum to 1, so white stays white."""
    light: Floats
    """The light on each patch over its geometric mean, shaped (24,): all 1 on an even chart."""
    left_out: Floats
    """Each patch's CIEDE2000 under a fit that did not see it."""


def fit(patches: Floats, reference: Floats) -> MatrixFit:
    """Minimise the mean CIEDE2000 between camera RGB and linear sRGB patches, each (24, 3)."""
    target, every = lab(reference), np.ones(len(patches), bool)
    gains = reference[chart.GREYS].mean(0) / patches[chart.GREYS].mean(0).clip(1e-6)
    best, error, curvature = _minimise(np.r_[np.log(gains), np.zeros(6)], patches, target, every)
    uneven = _minimise(np.r_[best, np.zeros(5)], patches, target, every)
    if uneven[1] < WORTHWHILE * error - 0.05:
        best, error, curvature = uneven
    others = np.array(
        [_minimise(best, patches, target, used, curvature)[0] for used in ~np.eye(24, dtype=bool)]
    )
    left_out = chart.delta_e(_render(others, patches).diagonal().T, target)
    return MatrixFit(np.exp(best[GAINS]), _matrix(best), _light(best), left_out)


def red_and_blue_are_swapped(patches: Floats) -> bool:
    """Whether the first channel of these patches, shaped (24, 3), follows the chart's blue."""
    logs = [np.log(rgb.clip(1e-3 * rgb.max())) for rgb in (patches, chart.reference())]
    return bool(np.corrcoef([each[:, 0] - each[:, 2] for each in logs])[0, 1] < 0)


def _matrix(parameters: Floats) -> Floats:
    matrix = np.zeros((*parameters.shape[:-1], 3, 3))
    matrix[..., OFF_DIAGONAL] = parameters[..., ELEMENTS]
    return np.asarray(matrix + (1 - matrix.sum(-1, keepdims=True)) * np.eye(3))


def _light(parameters: Floats) -> Floats:
    """A lamp's fall-off and a lens's are both near to a quadratic surface in the log."""
    x, y = (chart.CENTRES.astype(float) / [chart.COLUMNS, chart.ROWS] * 2 - 1).T
    terms, weights = np.array([x, y, x * x, x * y, y * y]), parameters[..., LIGHT]
    terms -= terms.mean(1, keepdims=True)
    return np.asarray(np.exp(weights @ terms[: weights.shape[-1]]))


def _render(parameters: Floats, patches: Floats) -> Floats:
    balanced = patches * np.exp(parameters[..., None, GAINS]) / _light(parameters)[..., None]
    return np.asarray(balanced @ _matrix(parameters).mT)


def _minimise(
    start: Floats,
    patches: Floats,
    target: Floats,
    used: np.ndarray,
    curvature: Floats | None = None,
) -> tuple[Floats, float, Floats]:
    """The best parameters, their mean error, and the inverse Hessian for a like fit to start on."""
    steps = 1e-6 * np.vstack([np.zeros(len(start)), np.eye(len(start))])

    def error_and_slope(parameters: Floats) -> tuple[float, Floats]:
        errors = chart.delta_e(_render(parameters + steps, patches)[:, used], target[used])
        # Rounded off at zero, where the error has a cusp. All differences go in one call.
        errors = np.hypot(errors, 0.02).mean(1)
        return errors[0], (errors[1:] - errors[0]) / 1e-6

    found = minimize(error_and_slope, start, jac=True, tol=1e-2, options={"hess_inv0": curvature})
    return found.x, found.fun, (found.hess_inv + found.hess_inv.T) / 2
