"""NIQE (Mittal et al. 2013): how far a picture's statistics lie from those of good photographs.

Those statistics are fitted on this project's training tiles, so the figures are not comparable
with published ones. `python -m isp_tuning.metrics.fit_niqe FOLDER...` fits them again.
"""

from collections.abc import Iterable
from functools import cache
from math import gamma
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from isp.arrays import Floats

STATISTICS = Path(__file__).with_name("niqe.safetensors")
PATCH = 96
SHAPES = np.arange(0.2, 10, 0.005)
TINY = 1e-12


def niqe(parts: Iterable[np.ndarray]) -> float:
    """Of a picture that is given as one or more parts in 8-bit sRGB. Lower is better."""
    own, pristine = np.concatenate([features(part)[0] for part in parts]), _pristine()
    difference = own.mean(0) - pristine["mean"]
    covariance = (pristine["covariance"] + np.cov(own.T, ddof=len(own) > 1)) / 2
    return float(np.sqrt(difference @ np.linalg.pinv(covariance) @ difference))


def features(picture: np.ndarray) -> tuple[Floats, Floats]:
    """The 36 features of each patch, (patches, 36), and each patch's sharpness."""
    side = min(PATCH, *picture.shape[:2]) // 2 * 2
    height, width = (size // side * side for size in picture.shape[:2])
    # The luma of BT.601 in its video range, as in the published method.
    luma = picture[:height, :width] @ (np.array([65.481, 128.553, 24.966]) / 255) + 16
    fine, sharpness = _at_one_scale(luma, side)
    halved = cv2.resize(luma, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    return np.hstack([fine, _at_one_scale(halved, side // 2)[0]]), sharpness


def _at_one_scale(luma: np.ndarray, side: int) -> tuple[Floats, Floats]:
    def patches(values: np.ndarray) -> np.ndarray:
        rows = values.reshape(len(values) // side, side, -1, side)
        return rows.swapaxes(1, 2).reshape(-1, side, side).astype(np.float32)

    mean, square = (cv2.GaussianBlur(values, (7, 7), 7 / 6) for values in (luma, luma * luma))
    deviation = np.sqrt(abs(square - mean * mean))
    normalised = patches((luma - mean) / (deviation + 1))
    shape, _, left, right = _asymmetric_gaussian(normalised)
    found = [shape, (left + right) / 2]
    for shift in (0, 1), (1, 0), (1, 1), (1, -1):
        found += _asymmetric_gaussian(normalised * np.roll(normalised, shift, (1, 2)))
    return np.stack(found, 1), patches(deviation).mean((1, 2))


def _asymmetric_gaussian(patches: np.ndarray) -> list[np.ndarray]:
    """The shape, mean, and left and right scale of each patch's values, by their moments."""
    squares = patches * patches
    left, right = (
        np.sqrt((squares * side).sum((1, 2)) / side.sum((1, 2)).clip(1) + TINY)
        for side in (patches < 0, patches > 0)
    )
    skew = left / right
    ratio = abs(patches).mean((1, 2)) ** 2 / (squares.mean((1, 2)) + TINY)
    ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    first, second, third = _gammas()
    at = np.searchsorted(second**2 / (first * third), ratio).clip(max=len(SHAPES) - 1)
    left, right = (scale * np.sqrt(first / third)[at] for scale in (left, right))
    return [SHAPES[at], (right - left) * (second / first)[at], left, right]


@cache
def _gammas() -> list[np.ndarray]:
    return [np.array([gamma(order / shape) for shape in SHAPES]) for order in (1, 2, 3)]


@cache
def _pristine() -> dict[str, np.ndarray]:
    return load_file(STATISTICS)
