"""Headerless sensor dumps: finding a frame in the file by the camera file's layout."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from isp.config.layout import Layout
from isp.errors import InputError
from isp.io import packing
from isp.io.decoding import choose_frame
from isp.model.frame import Frame, check_size
from isp.model.metadata import Domain, Metadata
from isp.model.sensor import Levels

# Drivers round a frame's buffer up to a cache line or a memory page, or its rows to a block.
BUFFER_ALIGNMENTS, ROW_ALIGNMENTS = (64, 256, 512, 1024, 4096, 16384, 65536), (16, 32)
COMMON_SIZES = (
    *((640, 480), (1280, 720), (1280, 960), (1456, 1088), (1920, 1080), (2560, 1440), (2592, 1944)),
    *((3264, 2448), (3840, 2160), (4000, 3000), (4032, 3024), (4056, 3040), (4096, 3072)),
    *((4608, 2592), (4624, 3472), (8000, 6000), (8160, 6120), (8192, 6144), (9248, 6936)),
    *((12000, 9000), (16320, 12240)),
)


def fits(layout: Layout, size: int) -> bool:
    """Return whether `size` bytes are exactly one frame. Its last row need not be padded."""
    padding = _stride(layout) - packing.row_bytes(layout)
    return padding >= 0 and layout.offset + _frame_bytes(layout) - size in (0, padding)


def mapped(path: Path) -> np.ndarray:
    """Return a file's bytes without reading them, since a recording may be larger than memory."""
    return np.memmap(path, np.uint8, "r")


def holds_frames(data: np.ndarray, layout: Layout) -> bool:
    """Return whether the bytes are nothing but frames of this layout and zeros."""
    return _located(data, layout) is not None


def count_frames(data: np.ndarray, layout: Layout) -> int:
    """Return how many frames of this layout a dump's bytes hold."""
    return len(_frames(data, layout)[1])


def read(data: np.ndarray, layout: Layout, frame: int | None = None) -> Frame:
    """Read one frame of a dump as sensor codes, with no CFA yet."""
    codes = unpack(data, layout, frame)
    meta = Metadata(Domain.CODES, (layout.height, layout.width))
    white = np.array([2.0**layout.bits - 1])
    return Frame(codes[..., None], meta.replace(levels=Levels(white=white, black_known=False)))


def unpack(data: np.ndarray, layout: Layout, frame: int | None = None) -> np.ndarray:
    """Return one frame's codes, shaped (height, width), from a dump's bytes."""
    stored, starts = _frames(data, layout)
    # A layout with half the height or half the depth also gives whole frames.
    if frame is None and len(starts) > 1:
        raise InputError(
            f"the layout needs {_frame_bytes(layout)} bytes, and the file's {len(data)} would be "
            f"{len(starts)} frames: choose one with --frame, from 0, or mend the layout"
            + suggestions(len(data), layout)
        )
    start = starts[choose_frame(len(starts), frame)]
    shape, strides = (stored.height, packing.row_bytes(stored)), (_stride(stored), 1)
    # A copy, so that no frame keeps the file mapped.
    rows = np.array(np.ndarray(shape, np.uint8, data, start, strides))
    return packing.unpack(rows, stored).reshape(layout.height, layout.width)


def suggestions(size: int, given: Layout | None = None) -> str:
    """Return the layouts that would fit a file of `size` bytes, as the end of a message."""
    found: list[str] = []
    if given:
        found += [*_packings(given.width, given.height, size - given.offset), *_near(given, size)]
    for width, height in COMMON_SIZES:
        found += _packings(width, height, size)
    return ". These would fit: " + "; ".join(list(dict.fromkeys(found))[:6]) if found else ""


def _frames(data: np.ndarray, layout: Layout) -> tuple[Layout, range]:
    """As `_located`, but raises with the cause if the layout does not fit."""
    check_size((layout.height, layout.width), None)
    if _stride(layout) < (row_bytes := packing.row_bytes(layout)):
        raise InputError(f"the stride of {layout.stride} bytes is less than a row's {row_bytes}")
    if (found := _located(data, layout)) is None:
        raise InputError(
            f"the layout needs {layout.offset + _frame_bytes(layout)} bytes, "
            f"but the file has {len(data)}" + suggestions(len(data), layout)
        )
    return found


def _located(data: np.ndarray, layout: Layout) -> tuple[Layout, range] | None:
    """The layout as stored and each frame's first byte, if all other bytes are zeros."""
    choices = [layout]
    if not layout.stride and packing.ends_inside_a_byte(layout):
        # GenICam lets the next row start in the same byte, so that a frame is one long row.
        joined = layout.model_copy(update={"width": layout.width * layout.height, "height": 1})
        choices = [layout] if fits(layout, len(data)) else [joined, layout]
    for stored in choices:
        if fits(stored, len(data)):
            return stored, range(stored.offset, stored.offset + 1)
        if starts := _starts(data, stored):
            return stored, starts
    return None


def _starts(data: np.ndarray, layout: Layout) -> range | None:
    size, offset = _frame_bytes(layout), layout.offset
    if len(data) < offset + size:
        return None
    end = offset + size + length_without_final_zeros(data[offset + size :])
    pitches = [size, *(size + -size % step for step in BUFFER_ALIGNMENTS)]
    pitches += [size + -layout.height % rows * _stride(layout) for rows in ROW_ALIGNMENTS]
    if len(data) % (offset + size) == 0 and (len(data) - offset) % size:  # a header on each frame
        return range(offset, len(data), offset + size)
    # The widest first, or else padding as long as a frame would count as black frames.
    for pitch in sorted(pitches, reverse=True):
        starts = range(offset, end, pitch)
        gaps = (data[start + size : start + pitch] for start in starts)
        whole = len(starts) == 1 or offset + len(starts) * pitch <= len(data)
        if whole and not any(gap.any() for gap in gaps):
            return starts
    return None


def length_without_final_zeros(data: np.ndarray) -> int:
    """Return the length up to the last byte that is not 0."""
    step = 1 << 20
    for start in reversed(range(0, len(data), step)):
        if length := len(data[start : start + step].tobytes().rstrip(b"\0")):
            return start + length
    return 0


def _near(given: Layout, size: int) -> Iterator[str]:
    """One value of the given layout changed."""
    data = size - given.offset - given.trailer
    if data > 0 and data % _stride(given) == 0:
        yield f"height: {data // _stride(given)}"
    if data % given.height == 0 and data // given.height >= packing.row_bytes(given):
        yield f"stride: {data // given.height}"
    if size > _frame_bytes(given):
        yield f"offset: {size - _frame_bytes(given)}"


def _packings(width: int, height: int, size: int) -> Iterator[str]:
    for bits, name in (8, "u8"), (10, "mipi"), (12, "mipi"), (14, "mipi"), (16, "u16le"):
        if width * height * bits == size * 8:
            yield f"{width}x{height} {name}" + f" of {bits} bits" * (name == "mipi")


def _stride(layout: Layout) -> int:
    return layout.stride or packing.row_bytes(layout)


def _frame_bytes(layout: Layout) -> int:
    return _stride(layout) * layout.height + layout.trailer
