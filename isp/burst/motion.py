"""Tells where a frame's samples agree with the reference, and where something has moved."""

from collections.abc import Sequence

import cv2
import numpy as np

from isp import arrays
from isp.arrays import Floats

CELL = 4
"""Agreement is judged for squares of this many pixels a side."""
MARGIN = 6 * CELL
"""How far around a pixel the judgement looks."""
# Each test has a window in cells, the multiple of the noise's variance that passes, and the share
# of the guide's fine detail that passes for each pixel of the CFA's period, since demosaicking errs
# in proportion to both.
ENERGY_TEST = (3, 1.8, 0.08)
MEAN_TESTS = ((3, 8.0, 0.14), (7, 8.0, 0.04))


def cell_means(plane: np.ndarray) -> Floats:
    """The mean of each cell of a plane whose sides are whole cells."""
    size = plane.shape[1] // CELL, len(plane) // CELL
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.float32)


def fine_detail(guide: Floats, white: Floats) -> Floats:
    """The energy of the finest detail in each cell of planes shaped (colours, rows, columns).

    Demosaicking carries one colour's detail into the others, so each gets the strongest of them
    all, in proportion to its response to `white`.
    """
    details = (plane - cv2.GaussianBlur(plane, (7, 7), 1.5) for plane in guide)
    energy = np.stack([cell_means(detail * detail) for detail in details])
    response = np.square(white, dtype=np.float32)[:, None, None]
    return np.asarray((energy / response).max(0) * response)


def agreement(
    residuals: Sequence[Floats], masks: Sequence[np.ndarray], variance: Floats, detail: Floats
) -> Floats:
    """For each cell, from 1 where noise explains the residuals to 0 where it cannot.

    For each colour, `residuals` holds the samples less the guide, and `masks` is 255 where there is
    a sample. `variance` and `detail`, which is `fine_detail` times the CFA's period, are shaped
    (colours, rows of cells, columns of cells).
    """
    shares, sums, squares = [], [], []
    for residual, mask in zip(residuals, masks, strict=True):
        own = cv2.copyTo(residual, mask)
        shares.append(cell_means(mask) / 255)
        sums.append(cell_means(own))
        squares.append(cell_means(own * own))
    share, total, square = (np.stack(each) for each in (shares, sums, squares))

    side, of_noise, of_detail = ENERGY_TEST
    passing = _around(share * (of_noise * variance + of_detail * detail), side)
    # As ratios of sums, so that a colour with few samples here counts for little.
    excess = (_around(square, side) / (passing + 1e-20) * _around(share, side)).sum(0)
    excess /= _around(share, side).sum(0) + 1e-6
    for side, of_noise, of_detail in MEAN_TESTS:
        covered = _around(share, side)
        passing = _around(share * variance, side) * (of_noise / (side * CELL) ** 2)
        passing += _around(share * detail, side) * covered * of_detail
        np.maximum(excess, (_around(total, side) ** 2 / (passing + 1e-20)).mean(0), out=excess)
    worst = arrays.greatest_around(excess[..., None], 1)[..., 0]
    return np.asarray(1 - arrays.smoothstep(worst, 1, 2))


def _around(planes: Floats, side: int) -> Floats:
    return np.stack([cv2.blur(plane, (side, side)) for plane in planes])
