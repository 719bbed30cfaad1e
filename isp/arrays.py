"""The primitives that NumPy and torch spell differently, so that ops are written once.

Pixels are float32, shaped (..., rows, columns, channels). torch is never imported here:
whoever passes a tensor has imported it already.
"""

import sys
from collections.abc import Sequence
from functools import reduce
from typing import Any, Final, Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
EXTREMES: Final = ("minimum", "maximum")


def namespace(pixels: Array) -> Any:
    """`numpy` or `torch`, for the functions that both spell alike."""
    return np if isinstance(pixels, np.ndarray) else sys.modules["torch"]


def is_tensor(values: object) -> bool:
    return "torch" in sys.modules and bool(
        sys.modules["torch"] and sys.modules["torch"].is_tensor(values)
    )


def like(values: Array, pixels: Array) -> Array:
    """`values` as float32, in the library and on the device of `pixels`."""
    if isinstance(pixels, np.ndarray):
        return np.asarray(values, np.float32)
    torch = namespace(pixels)
    if not isinstance(values, torch.Tensor):
        values = np.array(values, np.float32)
    return torch.as_tensor(values, dtype=torch.float32, device=pixels.device)


def as_float(pixels: Array) -> Array:
    """`pixels` as float32, not copied if they already are."""
    return like(pixels, pixels)


def gather(pixels: Array, rows: Indices, columns: Indices) -> Array:
    """The pixels where `rows` cross `columns`."""
    if isinstance(pixels, np.ndarray):
        return pixels.take(rows, -3).take(columns, -2)
    return pixels[..., rows.copy(), :, :][..., columns.copy(), :]


def turn(pixels: Array, transpose: bool, flip_rows: bool, flip_columns: bool) -> Array:
    """Transposed and then flipped, as asked."""
    if isinstance(pixels, np.ndarray):
        pixels = cv2.transpose(pixels) if transpose else pixels
        if flip_rows or flip_columns:
            pixels = cv2.flip(pixels, -1 if flip_rows and flip_columns else int(flip_columns))
        return _with_channels(pixels)
    pixels = pixels.swapaxes(-3, -2) if transpose else pixels
    return pixels.flip([axis for axis, flip in ((-3, flip_rows), (-2, flip_columns)) if flip])


def channels(pixels: Array) -> list[Array]:
    """Each channel as a picture of its own."""
    if isinstance(pixels, np.ndarray):
        return [plane[..., None] for plane in cv2.split(pixels)]
    return list(pixels.split(1, -1))


def merge(planes: Sequence[Array]) -> Array:
    """The inverse of `channels`."""
    if isinstance(planes[0], np.ndarray):
        return _with_channels(cv2.merge(planes))
    return namespace(planes[0]).cat(list(planes), -1)


def mix(pixels: Array, matrix: Array) -> Array:
    """`matrix` applied to the channels of each pixel."""
    if isinstance(pixels, np.ndarray):
        return _with_channels(cv2.transform(pixels, like(matrix, pixels)))
    return pixels @ like(matrix, pixels).mT


def correlate(pixels: Array, kernel: ArrayLike) -> Array:
    """Each channel filtered by an odd 2-D kernel. The rim that it overhangs is meaningless."""
    taps = np.atleast_2d(np.asarray(kernel, np.float32))
    if isinstance(pixels, np.ndarray):
        return _with_channels(cv2.filter2D(pixels, -1, taps, borderType=cv2.BORDER_CONSTANT))
    planes = pixels.movedim(-1, -3)
    filtered = namespace(pixels).conv2d(
        planes.reshape(-1, 1, *planes.shape[-2:]), like(taps, pixels)[None, None], padding="same"
    )
    return filtered.reshape(planes.shape).movedim(-3, -1)


def blur(pixels: Array, taps: ArrayLike) -> Array:
    """`correlate` with the same 1-D kernel along both axes."""
    row = np.asarray(taps, np.float32)
    if isinstance(pixels, np.ndarray):
        return _with_channels(cv2.sepFilter2D(pixels, -1, row, row, borderType=cv2.BORDER_CONSTANT))
    return correlate(correlate(pixels, row[None]), row[:, None])


def extremes(pixels: Array, kernel: ArrayLike) -> tuple[Array, Array]:
    """The least and the greatest of the neighbours that an odd 2-D mask selects."""
    mask = np.asarray(kernel, np.uint8)
    if isinstance(pixels, np.ndarray):
        return _with_channels(cv2.erode(pixels, mask)), _with_channels(cv2.dilate(pixels, mask))
    shifts = np.array(mask.shape) // 2 - np.argwhere(mask)
    moved = namespace(pixels).stack([pixels.roll(shift.tolist(), (-3, -2)) for shift in shifts])
    return moved.amin(0), moved.amax(0)


def remap(pixels: Array, y: Array, x: Array, *, cubic: bool = False) -> Array:
    """One picture interpolated at the positions `y`, `x` (2-D, in pixels), its edge extended."""
    if isinstance(pixels, np.ndarray):
        flag = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
        at = like(x, pixels), like(y, pixels)
        return _with_channels(cv2.remap(pixels, *at, flag, borderMode=cv2.BORDER_REPLICATE))
    torch, (height, width) = namespace(pixels), pixels.shape[-3:-1]
    grid = torch.stack([(like(x, pixels) + 0.5) / width, (like(y, pixels) + 0.5) / height], -1)
    planes = pixels.movedim(-1, -3)
    sampled = torch.nn.functional.grid_sample(
        planes.reshape(1, -1, height, width),
        2 * grid[None] - 1,
        "bicubic" if cubic else "bilinear",
        "border",
        align_corners=False,
    )
    return sampled.reshape(*planes.shape[:-2], *grid.shape[:2]).movedim(-3, -1)


def look_up(table: Array, position: Array) -> Array:
    """A 1-D table interpolated at fractional indices, its end values extended."""
    values = like(table, position)
    position = position.clip(0, len(values) - 1)
    if isinstance(position, np.ndarray):
        whole = position.astype(np.intp)
        slopes = np.diff(values, append=values[-1])
        return values.take(whole) + slopes.take(whole) * (position - np.floor(position))
    whole = position.long()
    return values[whole] + values.diff(append=values[-1:])[whole] * (position - whole)


def across_channels(pick: Literal["minimum", "maximum"], pixels: Array) -> Array:
    """The least or the greatest channel of each pixel."""
    return reduce(getattr(namespace(pixels), pick), channels(pixels))


def spread(plane: Array) -> Array:
    """One channel three times: NumPy is slow to broadcast along a short axis."""
    return merge([plane] * 3)


def normal(pixels: Array, seed: Sequence[int], shape: Sequence[int]) -> Array:
    """Standard normal values, the same for the same seed, beside `pixels`."""
    if isinstance(pixels, np.ndarray):
        return np.random.default_rng(seed).standard_normal(shape, np.float32)
    torch = namespace(pixels)
    state = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    generator = torch.Generator(pixels.device).manual_seed(state)
    return torch.randn(*shape, generator=generator, device=pixels.device)


def interpolate(at: float, places: ArrayLike, values: ArrayLike) -> Floats:
    """`np.interp` for one array at each of the rising `places`."""
    known = np.asarray(places, float)
    shares = [np.interp(at, known, own) for own in np.eye(len(known))]
    return np.tensordot(shares, np.asarray(values, float), 1)


def smoothstep(values: Array, low: float = 0, high: float = 1) -> Array:
    """0 up to `low`, 1 from `high`, and an S between."""
    t = ((values - low) * (1 / (high - low))).clip(0, 1)
    return t * t * (3 - 2 * t)


def _with_channels(picture: Array) -> Array:
    # OpenCV drops a channel axis of length one.
    return picture if picture.ndim == 3 else picture[..., None]
