"""Random values and medians."""

from collections.abc import Sequence

import numpy as np

from isp.arrays.backend import Array, namespace


def normal(pixels: Array, seed: Sequence[int], shape: Sequence[int]) -> Array:
    """Standard normal float32 values of `shape`, in the library and on the device of `pixels`.

    One seed always gives the same values there.
    """
    if isinstance(pixels, np.ndarray):
        return np.random.default_rng(seed).standard_normal(shape, np.float32)
    torch = namespace(pixels)
    state = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    generator = torch.Generator(pixels.device).manual_seed(state)
    return torch.randn(*shape, generator=generator, device=pixels.device)


def ordered(values: Array) -> Array:
    """Sorted along the last axis."""
    return np.sort(values) if isinstance(values, np.ndarray) else values.sort().values


def median(values: Array) -> Array:
    """The median along the last axis, by a sort, which is several times as fast as `np.median`."""
    rising, count = ordered(values), values.shape[-1]
    return (rising[..., (count - 1) // 2] + rising[..., count // 2]) / 2
