"""Row, column and fixed patterns in frames that are even all over."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.signal import savgol_coeffs, savgol_filter

from isp.arrays import Floats

# What a parabola over this many samples follows is shading, and no pattern.
TREND = 31
# Samples beyond this many deviations are defects.
OUTLIER = 6


class Patterns(NamedTuple):
    """The noise of even frames at one level, in parts. All are deviations, with white at 1."""

    level: float
    frames: int
    row: float
    """What the pixels of a row have in common."""
    column: float
    pixel: float
    """The rest."""
    fixed: float | None
    """The part of all three that is the same in every frame. It takes two frames."""


def measure_patterns(frames: list[list[Floats]]) -> Patterns:
    """Split the noise of frames of one scene, each given as its planes of like photosites."""
    variances = np.mean([_variances(np.array(planes)) for planes in zip(*frames)], 0)
    row, column, pixel, fixed = np.sqrt(variances.clip(0)).tolist()
    level = float(np.mean([plane.mean() for planes in frames for plane in planes]))
    return Patterns(level, len(frames), row, column, pixel, fixed if len(frames) > 1 else None)


def _variances(planes: Floats) -> Floats:
    """Of rows, columns, pixels and the fixed part, in planes shaped (frames, rows, columns)."""
    count, height, width = planes.shape
    planes = np.array([_without_defects(plane) for plane in planes])
    rows, columns = planes.mean(2, dtype=float), planes.mean(1, dtype=float)
    pixels = _detail(planes - (rows[..., None] + columns[:, None]).astype(np.float32))
    parts = [part.reshape(count, -1) for part in (_detail(rows), _detail(columns), pixels)]
    row, column, pixel = (part.astype(float) @ part.T / part.shape[1] for part in parts)
    # The mean of a line keeps some of its pixels' own noise.
    row, column = row - pixel / width, column - pixel / height
    shared = (row + column + pixel)[~np.eye(count, dtype=bool)]
    own = [covariance.diagonal().mean() for covariance in (row, column, pixel)]
    return np.array([*own, shared.mean() if count > 1 else 0])


def _without_defects(plane: Floats) -> Floats:
    around = cv2.medianBlur(plane, 3)
    excess = abs(plane - around)
    # With most samples on one code, as under faint noise, the mean deviation says too little.
    limit = OUTLIER * max(
        1.25 * float(excess.mean()), float(np.quantile(excess[::3, ::3], 0.99)) / 2.5
    )
    return np.where(excess > limit, around, plane)


def _detail(values: Floats) -> Floats:
    """The values less their trend along the last axis. White noise keeps its size."""
    window = min(TREND, (values.shape[-1] - 1) | 1)
    kept = 1 - float(savgol_coeffs(window, 2)[window // 2])
    return np.asarray((values - savgol_filter(values, window, 2)) / kept**0.5)
