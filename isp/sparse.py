"""Picks out the few pixels that need work, and puts them back."""

from math import gcd, prod

import cv2
import numpy as np

from isp.arrays import Array, namespace


def places(mask: Array) -> Array:
    """The indices of what is true, counted row by row."""
    return np.flatnonzero(mask) if isinstance(mask, np.ndarray) else mask.flatten().nonzero()[:, 0]


def touched(mask: Array) -> Array:
    """For each run of pixels, whether any of their bytes is set.

    Runs are found and moved several times as fast as their pixels one by one.
    """
    runs = _as_runs(mask)
    return runs.view(f"u{runs.shape[1]}") != 0 if isinstance(runs, np.ndarray) else runs.any(1)


def all_runs(pixels: Array) -> Array:
    return namespace(pixels).arange(len(_as_runs(pixels)), device=pixels.device)


def pick(pixels: Array, runs: Array) -> Array:
    """The pixels of these runs, shaped (channels, pixels)."""
    if isinstance(pixels, np.ndarray):
        picked = _as_runs(pixels).take(runs, 0).reshape(-1, pixels.shape[-1])
        return cv2.transpose(picked) if picked.shape[1] > 1 and picked.size else picked.T
    return _as_runs(pixels)[runs].reshape(-1, pixels.shape[-1]).T


def replaced(pixels: Array, runs: Array, picked: Array) -> Array:
    """A copy of the pixels, with what `pick` gave put back."""
    if isinstance(pixels, np.ndarray):
        result = pixels.copy()
        _as_runs(result)[runs] = cv2.transpose(picked).reshape(len(runs), -1)
        return result
    return _as_runs(pixels).index_copy(0, runs, picked.T.reshape(len(runs), -1)).view(pixels.shape)


def _as_runs(pixels: Array) -> Array:
    return pixels.reshape(-1, gcd(prod(pixels.shape[-3:-1]), 8) * pixels.shape[-1])
