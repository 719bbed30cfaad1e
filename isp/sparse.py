"""Picks out the few pixels that need work, and puts them back.

Pixels move in runs of up to 8 that follow each other row by row, which is several times as fast as
one by one. `places(touched(mask))` gives the indices of the runs to `pick`.
"""

from collections.abc import Callable
from functools import reduce
from math import gcd, prod
from operator import or_

import numpy as np

from isp.arrays import Array, merge, namespace, planar

# So few that the arrays made from them stay in the processor's cache.
RUNS_AT_ONCE = 4096


def places(mask: Array) -> Array:
    """The flat indices, counted row by row, at which `mask` is true."""
    return np.flatnonzero(mask) if isinstance(mask, np.ndarray) else mask.flatten().nonzero()[:, 0]


def touched(mask: Array) -> Array:
    """One boolean for each run of a mask of bytes, shaped like pixels: whether any is set."""
    runs = _as_runs(mask)
    if not isinstance(runs, np.ndarray):
        return runs.any(1) != 0
    return reduce(or_, runs.view(f"u{runs.shape[1] // mask.shape[-1]}").T) != 0


def all_runs(pixels: Array) -> Array:
    """The indices of all runs of `pixels`, shaped (..., rows, columns, channels)."""
    return namespace(pixels).arange(count(pixels), device=pixels.device)


def count(pixels: Array) -> int:
    """How many runs `pixels` have."""
    return len(_as_runs(pixels))


def pick(pixels: Array, runs: Array) -> Array:
    """The pixels of the runs with these indices, shaped (channels, pixels)."""
    if isinstance(pixels, np.ndarray):
        picked = _as_runs(pixels).take(runs, 0).reshape(-1, pixels.shape[-1])
        return planar(picked[None])[:, 0, :, 0] if picked.shape[1] > 1 and picked.size else picked.T
    return _as_runs(pixels)[runs].reshape(-1, pixels.shape[-1]).T


def filled(pixels: Array, runs: Array, values: Array) -> Array:
    """An array like the one that `pick` gives, which holds `values`, broadcast."""
    channels = pixels.shape[-1]
    shape = channels, len(runs) * _as_runs(pixels).shape[1] // channels
    result = namespace(pixels).empty(shape, dtype=pixels.dtype, device=pixels.device)
    result[:] = values
    return result


def replaced(pixels: Array, runs: Array, picked: Array, *, in_place: bool = False) -> Array:
    """A copy of `pixels` whose `runs` hold `picked`, shaped (channels, pixels) as by `pick`."""
    if isinstance(pixels, np.ndarray):
        result = pixels if in_place else pixels.copy()
        new = merge(picked[:, None, :, None]).reshape(len(runs), -1)
        run = f"V{new[0].nbytes}"  # moves as one value
        _as_runs(result).view(run).put(runs, new.view(run))
        return result
    return _as_runs(pixels).index_copy(0, runs, picked.T.reshape(len(runs), -1)).view(pixels.shape)


def changed(pixels: Array, *changes: tuple[Array, Callable[[Array], Array]]) -> Array:
    """`pixels` with some runs `replaced`, in a copy.

    Each change is a mask, as `touched` gives it, and a function from indices to the runs' values.
    """
    result, most = pixels, RUNS_AT_ONCE if isinstance(pixels, np.ndarray) else count(pixels)
    for mask, values_of in changes:
        runs = places(mask)
        for part in (runs[start : start + most] for start in range(0, len(runs), most)):
            result = replaced(result, part, values_of(part), in_place=result is not pixels)
    return result


def _as_runs(pixels: Array) -> Array:
    return pixels.reshape(-1, gcd(prod(pixels.shape[-3:-1]), 8) * pixels.shape[-1])
