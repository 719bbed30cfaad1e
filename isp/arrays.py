"""The primitives that NumPy and torch spell differently, so that ops are written once.

Pixels are float32, shaped (..., rows, columns, channels). torch is never imported here:
whoever passes a tensor has imported it already.

`spare` says that the caller is done with the first argument. An array's memory then takes the
result, which halves the time of a pass. A tensor is kept, for its gradient.
"""

import sys
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, Final, Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = Any
"""A NumPy array or a torch tensor."""
type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.integer[Any]]
EXTREMES: Final = ("minimum", "maximum")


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


def at_least(values: Array, low: float, *, spare: bool = False) -> Array:
    # NumPy clips both ways four times as fast as one way.
    return namespace(values).clip(values, low, np.inf, out=_reused(values, spare))


def minimum(a: Array, b: Array, *, spare: bool = False) -> Array:
    return namespace(a).minimum(a, b, out=_reused(a, spare))


def maximum(a: Array, b: Array, *, spare: bool = False) -> Array:
    return namespace(a).maximum(a, b, out=_reused(a, spare))


def product(a: Array, b: Array, *, spare: bool = False) -> Array:
    return namespace(a).multiply(a, b, out=_reused(a, spare))


def weighted(
    a: Array, share_a: float, b: Array, share_b: float, offset: float = 0, *, spare: bool = False
) -> Array:
    """`a` x `share_a` + `b` x `share_b` + `offset`, of equal shapes, in one pass over memory."""
    if _is_picture(a) and not is_tensor(share_a):
        return cv2.addWeighted(a, share_a, b, share_b, offset, _result(a, spare))
    return a * share_a + b * share_b + offset


def scaled(values: Array, factor: float, offset: float, *, spare: bool = False) -> Array:
    """`values` x `factor` + `offset`, in one pass over memory."""
    if _is_picture(values):
        return weighted(values, factor, values, 0, offset, spare=spare)
    return values * factor + offset


def sqrt(values: Array, *, spare: bool = False) -> Array:
    return _each(cv2.sqrt, values, spare)


def log(values: Array, *, spare: bool = False) -> Array:
    """Of positive values."""
    return _each(cv2.log, values, spare)


def exp(values: Array, *, spare: bool = False) -> Array:
    return _each(cv2.exp, values, spare)


def power(values: Array, exponent: float, *, spare: bool = False) -> Array:
    """Of positive values."""
    if _is_picture(values):
        return exp(scaled(log(values, spare=spare), exponent, 0, spare=True), spare=True)
    return values**exponent


def quantise(pixels: Array, scale: float, bits: int, zero: float = 0) -> Array:
    """Counted from `zero`, scaled, and rounded to unsigned integers of 8 or 16 bits."""
    if isinstance(pixels, np.ndarray):
        flat, depth = pixels.reshape(len(pixels), -1), cv2.CV_8U if bits == 8 else cv2.CV_16U
        codes: Array = np.empty(flat.shape, f"uint{bits}")
        cv2.addWeighted(flat, scale, flat, 0, -zero * scale, codes, depth)
        return codes.reshape(pixels.shape)
    codes = ((pixels - zero) * scale).round().clip(0, 2**bits - 1)
    return codes.to(getattr(namespace(pixels), f"uint{bits}"))


def as_float(pixels: Array) -> Array:
    """`pixels` as float32, not copied if they already are."""
    return like(pixels, pixels)


def gather(pixels: Array, rows: Indices, columns: Indices) -> Array:
    """A copy of the pixels where `rows` cross `columns`."""
    if isinstance(pixels, np.ndarray):
        all_rows = np.array_equal(rows, np.arange(pixels.shape[-3]))
        pixels = pixels if all_rows else pixels.take(rows, -3)
        # Columns that only add a border are mostly one slice, which moves several times as fast.
        width, middle = pixels.shape[-2], len(columns) // 2
        start = middle - columns[middle]
        if start < 0 or not np.array_equal(columns[start : start + width], np.arange(width)):
            return pixels.take(columns, -2)
        if len(columns) == width and not all_rows:
            return pixels
        left, right = (pixels[..., side, :] for side in (columns[:start], columns[start + width :]))
        return np.concatenate([left, pixels, right], -2)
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


def planar(pixels: Array) -> Array:
    """A copy whose new first axis holds each channel as a picture of its own.

    A plane broadcasts against it at full speed, which it does not against pixels.
    """
    if not isinstance(pixels, np.ndarray):
        return pixels.movedim(-1, 0).unsqueeze(-1).clone()
    planes = np.empty((pixels.shape[-1], *pixels.shape[:2], 1), pixels.dtype)
    cv2.split(pixels, list(planes))
    return planes


def channels(pixels: Array) -> list[Array]:
    """Each channel as a picture of its own."""
    return list(planar(pixels))


def merge(planes: Sequence[Array]) -> Array:
    """The inverse of `channels` and of `planar`."""
    if isinstance(planes[0], np.ndarray):
        count = sum(plane[0, 0].size for plane in planes)
        return _with_channels(cv2.merge(list(planes), _empty(planes[0], count)))
    return namespace(planes[0]).cat(list(planes), -1)


def mix(pixels: Array, matrix: Array) -> Array:
    """`matrix` applied to the channels of each pixel."""
    if isinstance(pixels, np.ndarray):
        matrix = like(matrix, pixels)
        return cv2.transform(pixels, matrix, _empty(pixels, len(matrix)))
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
    if isinstance(pixels, np.ndarray) and row.all():  # only `correlate` skips taps of zero
        return _with_channels(cv2.sepFilter2D(pixels, -1, row, row, borderType=cv2.BORDER_CONSTANT))
    return correlate(correlate(pixels, row[None]), row[:, None])


def gaussian(deviation: float, reach: float) -> Floats:
    """Taps for `blur` that reach so many deviations."""
    return np.ravel(cv2.getGaussianKernel(2 * ceil(reach * deviation) + 1, deviation))


def windows(mosaic: Array, side: int, step: int) -> Array:
    """Squares `step` apart, shaped (..., rows of squares, columns of squares, side x side)."""
    if not isinstance(mosaic, np.ndarray):
        return mosaic[..., 0].unfold(-2, side, step).unfold(-2, side, step).flatten(-2)
    (height, width), plane = mosaic.shape[:2], np.ascontiguousarray(mosaic)
    rows, columns, run = (height - side) // step + 1, (width - side) // step + 1, 4 * side
    # A column of squares is copied once. Its squares then overlap in memory, which BLAS accepts.
    bands = np.ndarray((columns, height), f"V{run}", plane, strides=(4 * step, 4 * width)).copy()
    return np.ndarray((rows, columns, side * side), "f4", bands, 0, (step * run, height * run, 4))


def from_cells(cells: Array, side: int) -> Array:
    """One picture from squares shaped like those of `windows`, each with its channels last."""
    *batch, rows, columns, _ = cells.shape
    lines = cells.reshape(*batch, rows, columns, side, -1)
    if isinstance(lines, np.ndarray):  # whole lines move faster than their values
        lines = lines.view(f"V{4 * lines.shape[-1]}").swapaxes(1, 2).copy().view("f4")
    else:
        lines = lines.swapaxes(-3, -2)
    return lines.reshape(*batch, rows * side, columns * side, -1)


def greatest_around(pixels: Array, reach: int) -> Array:
    """The greatest value in the square around each pixel."""
    side = 2 * reach + 1
    if isinstance(pixels, np.ndarray):
        return _with_channels(cv2.dilate(pixels, np.ones((side, side), np.uint8)))
    planes, pool = pixels.movedim(-1, -3), namespace(pixels).max_pool2d
    across = pool(planes.float(), (1, side), 1, (0, reach))
    return pool(across, (side, 1), 1, (reach, 0)).movedim(-3, -1).to(pixels.dtype)


def hsv_from_rgb(rgb: Array) -> list[Array]:
    """Hue in degrees, saturation and value, of one picture that is nowhere negative."""
    if isinstance(rgb, np.ndarray):
        return channels(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    value, first = rgb.max(-1, keepdim=True)
    chroma = value - rgb.amin(-1, keepdim=True)
    lean = rgb.gather(-1, (first + 1) % 3) - rgb.gather(-1, (first + 2) % 3)
    return [(120 * first + 60 * lean / (chroma + 1e-7)) % 360, chroma / (value + 1e-7), value]


def rgb_from_hsv(hue: Array, saturation: Array, value: Array) -> Array:
    if isinstance(hue, np.ndarray):
        return cv2.cvtColor(merge([hue, saturation, value]), cv2.COLOR_HSV2RGB)
    away = abs((hue / 60 + like([3, 1, 5], hue)) % 6 - 3)
    return value - value * saturation * (away - 1).clip(0, 1)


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
    xp = namespace(pixels)
    return (xp.amin if pick == "minimum" else xp.amax)(planar(pixels), 0)


def spread(plane: Array) -> Array:
    """One channel three times: NumPy is slow to broadcast along a short axis."""
    if isinstance(plane, np.ndarray):
        return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB, _empty(plane, 3))
    return plane.expand(*plane.shape[:-1], 3)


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


def median(values: Array) -> Array:
    """Along the last axis. Sorting is vectorised, and so several times as fast as `np.median`."""
    ordered = np.sort(values) if isinstance(values, np.ndarray) else values.sort().values
    count = values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def smoothstep(values: Array, low: float = 0, high: float = 1) -> Array:
    """0 up to `low`, 1 from `high`, and an S between."""
    t = (values - low) * (1 / (high - low))
    t = namespace(t).clip(t, 0, 1, out=_reused(t, True))
    return product(product(3 - 2 * t, t, spare=True), t, spare=True)


def _each(function: Callable[..., Array], values: Array, spare: bool) -> Array:
    """OpenCV's function is two to four times as fast as NumPy's of the same name."""
    if _is_picture(values):
        return function(values, _result(values, spare))
    return getattr(namespace(values), function.__name__)(values)


def _reused(values: Array, spare: bool) -> Array:
    return values if spare and isinstance(values, np.ndarray) else None


def _result(picture: Array, spare: bool) -> Array:
    return picture if spare and picture.flags.c_contiguous else _empty(picture, picture.shape[2])


def _empty(picture: Array, channels: int) -> Array:
    # To allocate a result itself, OpenCV would wait for the interpreter's lock a second time.
    return np.empty((*picture.shape[:2], channels), picture.dtype)


def _is_picture(values: Array) -> bool:
    """Whether OpenCV takes it as one."""
    floats = isinstance(values, np.ndarray) and values.dtype == np.float32
    return floats and values.ndim == 3 and values.shape[2] <= 3 and values.size > 0


def _with_channels(picture: Array) -> Array:
    # OpenCV drops a channel axis of length one.
    return picture if picture.ndim == 3 else picture[..., None]
