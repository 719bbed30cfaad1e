"""Elementwise arithmetic. Each result has the shape of the first argument."""

import cv2
import numpy as np

from isp.arrays.backend import Array, is_tensor, namespace
from isp.arrays.buffers import is_picture, result_buffer, reused_memory


def at_least(values: Array, low: float, *, in_place: bool = False) -> Array:
    """`values`, with any below `low` raised to it."""
    if is_picture(values) and values.size > 4:  # OpenCV would take fewer values for a scalar
        return cv2.max(values, (float(low),) * 4, result_buffer(values, in_place))
    # NumPy clips both ways four times as fast as one way.
    return namespace(values).clip(values, low, np.inf, out=reused_memory(values, in_place))


def minimum(a: Array, b: Array, *, in_place: bool = False) -> Array:
    """The lesser of `a` and `b` at each element."""
    return namespace(a).minimum(a, b, out=reused_memory(a, in_place))


def maximum(a: Array, b: Array, *, in_place: bool = False) -> Array:
    """The greater of `a` and `b` at each element."""
    return namespace(a).maximum(a, b, out=reused_memory(a, in_place))


def product(a: Array, b: Array, *, in_place: bool = False) -> Array:
    """`a` x `b` at each element."""
    return namespace(a).multiply(a, b, out=reused_memory(a, in_place))


def quotient(a: Array, b: Array, *, in_place: bool = False) -> Array:
    """`a` over `b`, element by element."""
    return namespace(a).divide(a, b, out=reused_memory(a, in_place))


def weighted(
    a: Array, share_a: float, b: Array, share_b: float, offset: float = 0, *, in_place: bool = False
) -> Array:
    """`a` x `share_a` + `b` x `share_b` + `offset` in one pass. `a` and `b` have equal shapes."""
    if is_picture(a) and not is_tensor(share_a):
        return cv2.addWeighted(a, share_a, b, share_b, offset, result_buffer(a, in_place))
    return a * share_a + b * share_b + offset


def scaled(values: Array, factor: float, offset: float, *, in_place: bool = False) -> Array:
    """`values` x `factor` + `offset`, in one pass over memory."""
    if is_picture(values):
        return weighted(values, factor, values, 0, offset, in_place=in_place)
    return values * factor + offset


def sqrt(values: Array, *, in_place: bool = False) -> Array:
    """The square root of each value. None may be negative."""
    return _each("sqrt", values, in_place)


def log(values: Array, *, in_place: bool = False) -> Array:
    """The natural logarithm of each value. All must be positive."""
    return _each("log", values, in_place)


def exp(values: Array, *, in_place: bool = False) -> Array:
    """The exponential of each value."""
    return _each("exp", values, in_place)


def power(values: Array, exponent: float, *, in_place: bool = False) -> Array:
    """Each value raised to `exponent`. All must be positive."""
    if is_picture(values):
        return exp(
            scaled(log(values, in_place=in_place), exponent, 0, in_place=True), in_place=True
        )
    return values**exponent


def ramp(values: Array, low: float, high: float) -> Array:
    """0 up to `low`, 1 from `high`, and a straight line between."""
    return scaled(values, 1 / (high - low), low / (low - high)).clip(0, 1)


def smoothstep(values: Array, low: float = 0, high: float = 1) -> Array:
    """The smoothstep of each value: 0 up to `low`, 1 from `high`, and a cubic between."""
    t = (values - low) * (1 / (high - low))
    t = namespace(t).clip(t, 0, 1, out=reused_memory(t, True))
    return product(product(3 - 2 * t, t, in_place=True), t, in_place=True)


def quantise(pixels: Array, scale: float, bits: int, zero: float = 0) -> Array:
    """(`pixels` - `zero`) x `scale`, rounded and clipped to unsigned integers of 8 or 16 bits."""
    if isinstance(pixels, np.ndarray):
        flat, depth = pixels.reshape(len(pixels), -1), cv2.CV_8U if bits == 8 else cv2.CV_16U
        codes: Array = np.empty(flat.shape, f"uint{bits}")
        cv2.addWeighted(flat, scale, flat, 0, -zero * scale, codes, depth)
        return codes.reshape(pixels.shape)
    codes = ((pixels - zero) * scale).round().clip(0, 2**bits - 1)
    return codes.to(getattr(namespace(pixels), f"uint{bits}"))


def _each(function: str, values: Array, in_place: bool) -> Array:
    """Applies OpenCV's function where it can: it is two to four times as fast as NumPy's."""
    if is_picture(values):
        return getattr(cv2, function)(values, result_buffer(values, in_place))
    return getattr(namespace(values), function)(values)
