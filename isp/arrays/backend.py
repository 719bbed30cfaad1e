"""Tells NumPy arrays from torch tensors, and converts between them."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = Any
"""A NumPy array or a torch tensor."""
type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.integer[Any]]


def namespace(pixels: Array) -> Any:
    """`numpy` or `torch`, for the functions that both spell alike."""
    return np if isinstance(pixels, np.ndarray | np.generic) else sys.modules["torch"]


def is_tensor(values: object) -> bool:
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
    return namespace(pixels).asarray(indices, device=pixels.device)


def upload(pixels: np.ndarray, device: Any) -> Array:
    """As a tensor. Integers travel as they are, which is half the bytes."""
    return sys.modules["torch"].tensor(np.ascontiguousarray(pixels), device=device).float()


def to_numpy(pixels: Array) -> Array:
    return pixels if isinstance(pixels, np.ndarray) else pixels.detach().cpu().numpy()


def detached(pixels: Array) -> Array:
    """Without a tensor's gradients."""
    return pixels if isinstance(pixels, np.ndarray) else pixels.detach()
