"""Writes a PNG band by band, while the next bands are computed."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB = 0, 2
FILTER_UP = 2
ROWS_AT_ONCE = 64


def write(
    path: Path,
    bands: Iterable[np.ndarray],
    shape: tuple[int, int, int],
    bits: int,
    icc: bytes | None,
    exif: bytes,
) -> None:
    """Write RGB or grey of 8 or 16 bits. `exif` is a TIFF structure.

    ISA-L deflates five times as fast as the zlib in the PNG libraries, which also hold the whole.
    """
    height, width, channels = shape
    head = struct.pack(">2I2B3x", width, height, bits, RGB if channels == 3 else GREY)
    with path.open("wb") as file:
        file.writelines([SIGNATURE, *_chunk(b"IHDR", head)])
        if icc:
            file.writelines(_chunk(b"iCCP", b"ICC profile\0\0" + isal_zlib.compress(icc)))
        file.writelines(_chunk(b"eXIf", exif))
        deflate = isal_zlib.compressobj(1)
        for rows in _filtered(bands, width * channels * bits // 8):
            file.writelines(_chunk(b"IDAT", deflate.compress(rows.data)))
        file.writelines([*_chunk(b"IDAT", deflate.flush()), *_chunk(b"IEND", b"")])


def _filtered(bands: Iterable[np.ndarray], row_bytes: int) -> Iterator[np.ndarray]:
    """Rows as stored: the filter's number, then each byte less the one above it."""
    above = np.zeros(row_bytes, np.uint8)
    for band in bands:
        for top in range(0, len(band), ROWS_AT_ONCE):
            part = np.ascontiguousarray(band[top : top + ROWS_AT_ONCE], f">u{band.itemsize}")
            rows = part.reshape(len(part), -1).view(np.uint8)
            stored = np.full((len(rows), 1 + row_bytes), FILTER_UP, np.uint8)
            np.subtract(rows[0], above, stored[0, 1:])
            np.subtract(rows[1:], rows[:-1], stored[1:, 1:])
            above = rows[-1]
            yield stored


def _chunk(kind: bytes, content: bytes) -> list[bytes]:
    checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
    return [len(content).to_bytes(4), kind, content, checksum.to_bytes(4)]
