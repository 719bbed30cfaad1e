"""SER, the uncompressed video of planetary cameras (version 3)."""

import struct
from pathlib import Path

import numpy as np

from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.io.decoding import choose_frame, filter_refusal
from isp.io.mosaics import Stored
from isp.model.frame import check_size

# After a name and a camera's number: colour, byte order, width, height, bits and frames.
FIELDS, HEADER_BYTES = struct.Struct("<18x6i"), 178
BAYER_ORDERS = {8: "RGGB", 9: "GRBG", 10: "GBRG", 11: "BGGR"}
MONO, OTHER_FILTERS, THREE_CHANNELS = 0, (16, 17, 18, 19), (100, 101)


def is_ser(start: bytes) -> bool:
    """Return whether a file that starts so is SER. Some programs put their own name first."""
    name = start[:14].rstrip(b"\0 ")
    if name == b"LUCAM-RECORDER":
        return True
    return len(name) > 2 and name.isascii() and name.decode().isprintable() and _is_sound(start)


def read(path: Path, start: bytes, frame: int | None) -> Stored:
    """Read one frame. `start` is the file's first bytes, which hold the header's numbers."""
    if not _is_sound(start):
        raise InputError("its SER header is damaged or truncated")
    colour, flag, width, height, bits, count = FIELDS.unpack_from(start)
    if colour in OTHER_FILTERS:
        raise filter_refusal("CMYG")
    check_size((height, width), None)
    shape = height, width, 3 if colour in THREE_CHANNELS else 1, 1 if bits <= 8 else 2
    size, stored = int(np.prod(shape)), path.stat().st_size - HEADER_BYTES
    # A capture that was interrupted leaves the count at 0, or too high.
    index = choose_frame(count or stored // size, frame)
    if (index + 1) * size > stored:
        raise InputError(f"the file is truncated: it ends before the end of frame {index}")
    data = np.fromfile(path, np.uint8, size, offset=HEADER_BYTES + index * size).reshape(shape)
    count = min(count or stored // size, stored // size)
    cfa = CFA.parse(BAYER_ORDERS[colour]) if colour in BAYER_ORDERS else None
    if bits <= 8:  # stored in the high bits
        return Stored(data[..., 0], 255, count, cfa, tagged=True)
    samples = data.view(">u2" if _is_big_endian(data, bits, flag) else "<u2")[..., 0]
    # Many programs say 16 bits whatever the depth.
    return Stored(samples, 2**bits - 1 if bits < 16 else None, count, cfa, tagged=True)


def _is_sound(start: bytes) -> bool:
    if len(start) < FIELDS.size:
        return False
    colour, flag, width, height, bits, count = FIELDS.unpack_from(start)
    known = colour in (MONO, *BAYER_ORDERS, *OTHER_FILTERS, *THREE_CHANNELS)
    return known and flag in (0, 1) and min(width, height) > 0 and 1 <= bits <= 16 and count >= 0


def _is_big_endian(pairs: np.ndarray, bits: int, flag: int) -> bool:
    """The specification's flag is 1 for little-endian, but most programs mean the opposite.

    So the samples decide: the high byte stays within the depth, and changes less across the frame.
    """
    first, second = (pairs[..., byte].astype(np.int16) for byte in (0, 1))
    within = [int(high.max()) >> bits - 8 == 0 for high in (first, second)]
    if within[0] != within[1] and first.any() and second.any():
        return within[0]
    lag = 24  # the same colour in every CFA
    changes = [int(np.abs(lane[:, lag:] - lane[:, :-lag]).sum()) for lane in (first, second)]
    if 0 < min(changes) < 0.7 * max(changes):
        return changes[0] < changes[1]
    return within[0] if within[0] != within[1] else flag == 1
