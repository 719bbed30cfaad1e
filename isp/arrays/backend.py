"""Tells NumPy arrays from torch tensors, and converts between them."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = Any
"""A NumPy array or a torch tensor."""
type Floats = NDArray[np.floating[Any]]
"""A NumPy array of floats."""
type Indices = NDArray[np.integer[Any]]
"""A NumPy array of integers."""


def namespace(pixels: Array) -> Any:
    """The module of `pixels`, `numpy` or `torch`, for the functions that both spell alike."""
    return np if isinstance(pixels, np.ndarray | np.generic) else sys.modules["torch"]


def is_tensor(values: object) -> bool:
    """Whether `values` is a torch tensor. It does not import torch."""
    return "torch" in sys.modules and bool(
        sys.modules["torch"] and sys.modules["torch"].is_tensor(values)
    )


def like(values: Array, pixels: Array) -> Array:
    """`values` as float32, in the library and on the device of `pixels`, if any."""
    if pixels is None or isinstance(pixels, np.ndarray):
        return np.asarray(values, np.float32)
    torch = namespace(pixels)
    if not isinstance(values, torch.Tensor):
        values = np.array(values, np.float32)
    return torch.as_tensor(values, dtype=torch.float32, device=pixels.device)


def as_float(pixels: Array) -> Array:
    """`pixels` as float32, not copied if they already are."""
    return like(pixels, pixels)


def indices_like(indices: Indices, pixels: Array) -> Array:
    """Integer `indices` in the library and on the device of `pixels`."""
    return namespace(pixels).asarray(indices, device=pixels.device)


def upload(pixels: np.ndarray, device: Any) -> Array:
    """A float32 tensor of `pixels` on a torch device. Integers are converted after the transfer."""
    return sys.modules["torch"].tensor(np.ascontiguousarray(pixels), device=device).float()


def to_numpy(pixels: Array) -> Array:
    """`pixels` as a NumPy array. A tensor comes to the CPU, without its gradient."""
    return pixels if isinstance(pixels, np.ndarray) else pixels.detach().cpu().numpy()


def detached(pixels: Array) -> Array:
    """`pixels`, cut off from the graph of gradients if they are a tensor."""
    return pixels if isinstance(pixels, np.ndarray) else pixels.detach()
