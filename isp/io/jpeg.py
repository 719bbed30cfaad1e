"""Writes a JPEG band by band, while the next bands are computed."""

import struct
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from isp.engine.executor import TILE_STEP
from isp.errors import OutputError
from isp.grid.region import Shape

LONGEST_SIDE = 65500
FRAME, RESTART, END, SCAN, RESTART_INTERVAL = 0xC0, 0xD0, 0xD9, 0xDA, 0xDD


def write(
    path: Path,
    bands: Iterable[np.ndarray],
    shape: Shape,
    quality: int,
    icc: bytes | None,
    exif: bytes,
) -> None:
    """Write 8-bit BGR or grey that comes in bands of whole rows, from the top down.

    `shape` is the whole picture's (rows, columns), and `blocks` its metadata, as `encode` takes it.
    Each strip is encoded as a picture of its own, and restart markers let their scans be joined.
    """
    if max(shape) > LONGEST_SIDE:
        raise OutputError(f"a JPEG is at most {LONGEST_SIDE} pixels a side: write .tif")
    # Chroma keeps its full resolution: recovering it is the point of demosaicking.
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    options += [cv2.IMWRITE_JPEG_QUALITY, quality]
    strips = (band[y : y + TILE_STEP] for band in bands for y in range(0, len(band), TILE_STEP))
    first = next(strips)
    blocks = {cv2.IMAGE_METADATA_EXIF: exif} | ({cv2.IMAGE_METADATA_ICCP: icc} if icc else {})
    head = bytearray(_encoded(first, blocks, options))
    places = dict(_segments(head))
    struct.pack_into(">H", head, places[FRAME] + 5, shape[0])
    interval = TILE_STEP // 8 * -(-shape[1] // 8)
    head[places[SCAN] : places[SCAN]] = struct.pack(">BBHH", 0xFF, RESTART_INTERVAL, 4, interval)
    with path.open("wb") as file:
        file.write(head[:-2])
        for strip, number in zip(strips, cycle(range(8))):
            data = _encoded(strip, {}, options)
            scan = dict(_segments(data))[SCAN]
            file.writelines([bytes([0xFF, RESTART + number]), data[_after(data, scan) : -2]])
        file.write(bytes([0xFF, END]))


def _encoded(bgr: np.ndarray, blocks: dict[int, bytes], options: list[int]) -> bytes:
    embedded = [np.frombuffer(block, np.uint8) for block in blocks.values()]
    done, data = cv2.imencodeWithMetadata(".jpg", bgr, list(blocks), embedded, options)
    if not done:
        raise OutputError("the picture could not be encoded as JPEG")
    return data.tobytes()


def _segments(data: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """Yield the marker and the byte offset of each segment, up to the start of the scan."""
    at = 2
    while data[at + 1] != SCAN:
        yield data[at + 1], at
        at = _after(data, at)
    yield SCAN, at


def _after(data: bytes | bytearray, segment: int) -> int:
    return segment + 2 + int.from_bytes(data[segment + 2 : segment + 4])
