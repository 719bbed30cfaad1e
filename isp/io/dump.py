"""Headerless sensor dumps."""

from collections.abc import Iterator
from math import lcm
from pathlib import Path

import numpy as np

from isp.arrays import Indices
from isp.config.camera import Layout
from isp.errors import InputError
from isp.model.frame import Frame, check_size
from isp.model.metadata import Domain, Metadata
from isp.model.sensor import Levels, Sensor

WORDS = {"u8": "u1", "u16le": "<u2", "u16be": ">u2"}
COMMON_SIZES = (
    *((640, 480), (1280, 720), (1280, 960), (1456, 1088), (1920, 1080), (2560, 1440), (2592, 1944)),
    *((3264, 2448), (3840, 2160), (4000, 3000), (4032, 3024), (4056, 3040), (4096, 3072)),
    *((4608, 2592), (4624, 3472), (8000, 6000), (8160, 6120), (8192, 6144), (9248, 6936)),
    *((12000, 9000), (16320, 12240)),
)


def fits(layout: Layout, size: int) -> bool:
    """Whether a file has the layout's size. The last row need not be padded."""
    padding = _stride(layout) - _row_bytes(layout)
    return padding >= 0 and _expected(layout) - size in (0, padding)


def read(path: Path, layout: Layout) -> Frame:
    shape, size, row_bytes = (layout.height, layout.width), path.stat().st_size, _row_bytes(layout)
    check_size(shape, None)
    if _stride(layout) < row_bytes:
        raise InputError(f"the stride of {layout.stride} bytes is less than a row's {row_bytes}")
    if not fits(layout, size):
        raise InputError(
            f"the layout needs {_expected(layout)} bytes, but the file has {size}"
            + suggestions(size, layout)
        )
    data = np.fromfile(path, np.uint8, offset=layout.offset)
    rows = np.ndarray((layout.height, row_bytes), np.uint8, data, strides=(_stride(layout), 1))
    if _packing(layout) == "mipi":
        codes = _unpack_mipi(rows, layout.bits)[:, : layout.width]
    else:
        codes = _aligned(rows.view(WORDS[_packing(layout)]), layout)
    levels = Levels(white=np.array([2.0**layout.bits - 1]))
    return Frame(codes[..., None], Metadata(Domain.CODES, shape, sensor=Sensor(levels=levels)))


def suggestions(size: int, given: Layout | None = None) -> str:
    """Layouts that would fit a file of this size, as the end of a message."""
    found: list[str] = []
    if given:
        found += [*_packings(given.width, given.height, size - given.offset), *_near(given, size)]
    for width, height in COMMON_SIZES:
        found += _packings(width, height, size)
    return ". These would fit: " + "; ".join(list(dict.fromkeys(found))[:6]) if found else ""


def _near(given: Layout, size: int) -> Iterator[str]:
    """One value of the given layout changed."""
    data = size - given.offset
    if data > 0 and data % _stride(given) == 0:
        yield f"height: {data // _stride(given)}"
    if data % given.height == 0 and data // given.height >= _row_bytes(given):
        yield f"stride: {data // given.height}"
    if size > _stride(given) * given.height:
        yield f"offset: {size - _stride(given) * given.height}"


def _packings(width: int, height: int, size: int) -> Iterator[str]:
    for bits, name in (8, "u8"), (10, "mipi"), (12, "mipi"), (14, "mipi"), (16, "u16le"):
        if width * height * bits == size * 8:
            yield f"{width}x{height} {name}" + f" of {bits} bits" * (name == "mipi")


def _packing(layout: Layout) -> str:
    if layout.bits == 8 and layout.packing == "mipi":
        return "u8"
    return layout.packing or ("u8" if layout.bits <= 8 else "u16le")


def _row_bytes(layout: Layout) -> int:
    if _packing(layout) != "mipi":
        return layout.width * np.dtype(WORDS[_packing(layout)]).itemsize
    group = lcm(layout.bits, 8) // layout.bits
    return -(-layout.width // group) * group * layout.bits // 8


def _stride(layout: Layout) -> int:
    return layout.stride or _row_bytes(layout)


def _expected(layout: Layout) -> int:
    return layout.offset + _stride(layout) * layout.height


def _unpack_mipi(rows: np.ndarray, bits: int) -> np.ndarray:
    """CSI-2: the high bytes of a group, then its low bits, with the first sample's lowest."""
    count, low = lcm(bits, 8) // bits, bits - 8
    groups = rows.reshape(len(rows), -1, count * bits // 8)
    rest: Indices = groups[..., count].astype(np.uint32 if bits == 14 else np.uint8)
    for i in range(1, groups.shape[2] - count):
        rest |= groups[..., count + i].astype(np.uint32) << 8 * i
    codes = np.empty((*groups.shape[:2], count), np.uint16)
    for i in range(count):
        codes[..., i] = groups[..., i].astype(np.uint16) << low | rest >> low * i & (1 << low) - 1
    return codes.reshape(len(rows), -1)


def _aligned(words: np.ndarray, layout: Layout) -> np.ndarray:
    """The samples in their words. Bits in the wrong place show a wrong layout."""
    padding_bits, top = 8 * words.itemsize - layout.bits, int(words.max())
    if layout.align == "lsb" and top >> layout.bits:
        raise InputError(
            f"it holds values up to {top}, more than {layout.bits} bits can: "
            "check bits, align and the byte order of packing"
        )
    if layout.align == "msb" and not top >> layout.bits and (words & (1 << padding_bits) - 1).any():
        raise InputError(
            "its samples lie in the low bits: check align and the byte order of packing"
        )
    native = words.astype(words.dtype.newbyteorder("="), copy=False)
    return native >> padding_bits if layout.align == "msb" else native
