"""Picks out the few pixels that need work, and puts them back.

Pixels move in runs of up to 8 that follow each other row by row, which is several times as fast as
one by one. `places(touched(mask))` gives the indices of the runs to `pick`.
"""

from math import gcd, prod

import numpy as np

from isp.arrays import Array, merge, namespace, planar


def places(mask: Array) -> Array:
    """The flat indices, counted row by row, at which `mask` is true."""
    return np.flatnonzero(mask) if isinstance(mask, np.ndarray) else mask.flatten().nonzero()[:, 0]


def touched(mask: Array) -> Array:
    """One boolean for each run of a (..., rows, columns, 1) mask of bytes: whether any is set."""
    runs = _as_runs(mask)
    return runs.view(f"u{runs.shape[1]}") != 0 if isinstance(runs, np.ndarray) else runs.any(1)


def all_runs(pixels: Array) -> Array:
    """The indices of all runs of `pixels`, shaped (..., rows, columns, channels)."""
    return namespace(pixels).arange(len(_as_runs(pixels)), device=pixels.device)


def positions(pixels: Array, runs: Array) -> tuple[Array, Array]:
    """The row and the column of each pixel of these runs, both shaped (runs, pixels in a run)."""
    height, width, channels = pixels.shape[-3:]
    length = _as_runs(pixels).shape[1] // channels
    flat = runs[:, None] * length + namespace(pixels).arange(length, device=pixels.device)
    rows = flat // width
    return rows % height if pixels.ndim > 3 else rows, flat - rows * width


def pick(pixels: Array, runs: Array) -> Array:
    """The pixels of the runs with these indices, shaped (channels, pixels)."""
    if isinstance(pixels, np.ndarray):
        picked = _as_runs(pixels).take(runs, 0).reshape(-1, pixels.shape[-1])
        return planar(picked[None])[:, 0, :, 0] if picked.shape[1] > 1 and picked.size else picked.T
    return _as_runs(pixels)[runs].reshape(-1, pixels.shape[-1]).T


def replaced(pixels: Array, runs: Array, picked: Array) -> Array:
    """A copy of `pixels` whose `runs` hold `picked`, shaped (channels, pixels) as by `pick`."""
    if isinstance(pixels, np.ndarray):
        result, new = pixels.copy(), merge(picked[:, None, :, None]).reshape(len(runs), -1)
        run = f"V{new[0].nbytes}"  # moves as one value
        _as_runs(result).view(run).put(runs, new.view(run))
        return result
    return _as_runs(pixels).index_copy(0, runs, picked.T.reshape(len(runs), -1)).view(pixels.shape)


def _as_runs(pixels: Array) -> Array:
    return pixels.reshape(-1, gcd(prod(pixels.shape[-3:-1]), 8) * pixels.shape[-1])
