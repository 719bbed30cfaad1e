"""Makes a frame of an array from a general container, however the mosaic is arranged in it."""

from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from isp.config.camera import Camera
from isp.config.layout import Layout
from isp.errors import InputError
from isp.grid.cfa import CFA, is_mono
from isp.io import depth, dump, packing
from isp.io.decoding import choose_frame, with_finite_samples
from isp.model.detection import detect_cfa
from isp.model.frame import Frame, check_size
from isp.model.metadata import Domain, Metadata

# Drivers pad rows by fewer bytes, and frames by fewer rows, than this. More means another mode.
MAX_ROW_PADDING, MAX_EXTRA_ROWS = 256, 64


class Stored(NamedTuple):
    """One frame as its container holds it."""

    samples: np.ndarray
    """Shaped (rows, columns) or (rows, columns, channels), or all the bytes of a dump."""
    white: float | None = None
    """The highest code, where the container gives it."""
    frames: int = 1
    """How many the container holds."""
    cfa: CFA | None = None
    tagged: bool = False
    """Whether the format can name a CFA, so that a file that names none is monochrome."""


def from_array(array: np.ndarray, camera: Camera, frame: int | None) -> Stored:
    """Pick one frame of an array whose axes have no names.

    Frames lie along the first axis. Up to four channels may come first or last.
    """
    if array.dtype.kind not in "uif" or not array.size or not 1 <= array.ndim <= 4:
        raise InputError(f"not a mosaic: it holds {array.dtype} in the shape {array.shape}")
    if array.ndim == 1:
        if not camera.layout:
            raise InputError("not a mosaic: it is one row of numbers; give --camera with a layout")
        if array.size == camera.layout.height * camera.layout.width and array.itemsize > 1:
            return from_array(array.reshape(camera.layout.height, -1), camera, frame)
        return Stored(array.view(np.uint8))
    if array.ndim == 2 or (array.ndim == 3 and not _is_stack(array, camera, frame)):
        array = array[None]
    samples = array[choose_frame(len(array), frame)]
    if samples.ndim == 3 and samples.shape[2] > 4:
        samples = np.moveaxis(samples, 0, -1)
    check_size(samples.shape, None)
    return Stored(np.array(samples, order="C"), frames=len(array))


def count_frames(stored: Stored, camera: Camera) -> int:
    """Return how many frames the container or dump holds."""
    if camera.layout and stored.samples.ndim == 1:
        return dump.count_frames(stored.samples, camera.layout)
    return stored.frames


def to_frame(stored: Stored, camera: Camera, index: int | None) -> Frame:
    """Return the frame of sensor codes, for which the user chose `index` or none.

    `camera` holds the user's CFA, which is not yet applied.
    """
    samples = stored.samples
    if camera.layout and samples.ndim == 1:
        return dump.read(samples, camera.layout, index)
    if samples.dtype.kind not in "uif":
        raise InputError(f"not a mosaic: it holds {samples.dtype}")
    samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
    if layout := camera.layout:
        if samples.dtype == np.uint8 and samples.shape[2:] == (2,):  # words as pairs of bytes
            samples = samples.reshape(len(samples), -1)
        samples = _by_layout(_one_plane(samples, camera), layout)
    else:
        samples = _one_plane(samples, camera)
    check_size(samples.shape, None)
    meta = Metadata(Domain.CODES, (len(samples), samples.shape[1]))
    if index is None and stored.frames > 1:
        meta = meta.with_notices(
            f"it holds {stored.frames} frames: reading the first; --frame chooses another"
        )
    frame = with_finite_samples(Frame(samples[..., None], meta))
    if stored.cfa or (stored.tagged and not (camera.cfa or _shows_a_cfa(frame.pixels[..., 0]))):
        frame = Frame(frame.pixels, frame.meta.replace(cfa=stored.cfa, cfa_source="tag"))
    return depth.with_white_level(frame, camera, stored.white)


def _shows_a_cfa(samples: np.ndarray) -> bool:
    found = detect_cfa(samples)
    return found is not None and found.confidence > 0.9


def _is_stack(array: np.ndarray, camera: Camera, frame: int | None) -> bool:
    """Whether three axes are frames, rows and columns, and not one frame with channels."""
    if array.shape[2] <= 4:
        return False
    if frame is not None or len(array) not in (3, 4) or is_mono(camera.cfa):
        return True
    if camera.layout:
        return bool(array.shape[1] >= camera.layout.height)
    return _shows_a_cfa(array[0])


def _one_plane(samples: np.ndarray, camera: Camera) -> np.ndarray:
    """The mosaic that (rows, columns, channels) hold."""
    if samples.ndim == 2:
        return samples
    channels = samples.shape[2]
    if channels in (2, 4) and samples[..., -1].min() == samples[..., -1].max() >= samples.max():
        samples, channels = samples[..., :-1], channels - 1  # an opaque alpha channel
    if channels in (1, 3) and all(
        np.array_equal(samples[..., 0], samples[..., c], equal_nan=True) for c in range(1, channels)
    ):
        return np.ascontiguousarray(samples[..., 0])
    # Each sample in the channel of its colour, and zeros in the other two.
    if channels == 3 and np.count_nonzero(samples, 2).max() == 1:
        return np.asarray(samples.sum(2, samples.dtype))
    if channels == 4:
        if camera.cfa and not is_mono(camera.cfa):
            _check_plane_order(samples, CFA.parse(camera.cfa))
        rows, columns = samples.shape[:2]
        return samples.reshape(rows, columns, 2, 2).swapaxes(1, 2).reshape(2 * rows, 2 * columns)
    raise InputError(
        f"not a mosaic, but a finished picture: its {channels} channels differ. "
        "If they are frames, choose one with --frame"
    )


def _check_plane_order(planes: np.ndarray, cfa: CFA) -> None:
    """The two planes that are alike must be those where a Bayer CFA has its greens."""
    if cfa.block != 1 or min(planes.shape[:2]) < 16:
        return
    size = max(planes.shape[1] // 8, 1), max(len(planes) // 8, 1)
    small = cv2.resize(np.nan_to_num(planes.astype(np.float32)), size, interpolation=cv2.INTER_AREA)
    apart = {
        (a, b): np.abs(small[..., a] - small[..., b], dtype=float).mean()
        for a, b in combinations(range(4), 2)
    }
    first, second = np.flatnonzero(cfa.tile == 1).tolist()
    alike = min(apart, key=apart.__getitem__)
    if apart[first, second] > 3 * apart[alike] + 0.05 * small.std(dtype=float):
        raise InputError(
            f"its planes {alike[0]} and {alike[1]} look like the greens, but {cfa} has them at "
            f"{first} and {second}: store the planes in the order of the 2x2 cell, row by row"
        )


def _by_layout(samples: np.ndarray, layout: Layout) -> np.ndarray:
    """The codes of an array that may still be packed, or padded, as the driver delivered it."""
    rows, columns = samples.shape
    row_bytes, stride = packing.row_bytes(layout), columns * samples.itemsize
    tall_enough = 0 <= rows - layout.height < MAX_EXTRA_ROWS
    wide_enough = stride == layout.stride or 0 <= stride - row_bytes < MAX_ROW_PADDING
    if samples.itemsize == 1:
        packed = packing.name(layout) != "u8"
    else:  # packed bytes that were viewed as words
        packed = packing.name(layout) not in packing.WORDS and samples.dtype.kind != "f"
        packed &= tall_enough and wide_enough and columns < layout.width
    if packed:
        if not (tall_enough and wide_enough and stride >= row_bytes):
            raise InputError(
                f"it holds {rows} rows of {stride} bytes, but the layout needs {layout.height} "
                f"of {layout.stride or row_bytes}: check its width, height, packing and stride"
            )
        return packing.unpack(np.ascontiguousarray(samples).view(np.uint8)[: layout.height], layout)
    padded = rows == layout.height or wide_enough or columns - layout.width < MAX_ROW_PADDING // 2
    if tall_enough and columns >= layout.width and padded:
        return np.ascontiguousarray(samples[: layout.height, : layout.width])
    return samples
