"""Where a DNG's strips or tiles end, and whether they hold all their samples.

Cameras write wrong byte counts, and codecs fill in missing samples without an error. So neither is
trusted: a file is refused exactly when samples are missing.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from math import prod

import numpy as np
import tifffile

from isp.errors import InputError
from isp.grid.region import Region

JPEG_COMPRESSIONS = (7, 34892)
START_OF_IMAGE, START_OF_SCAN, END_OF_IMAGE = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
JPEG_XL = 52546
# Deflate and JPEG XL streams mark their own end, so bytes after it do no harm.
SELF_DELIMITING = (8, 32946, JPEG_XL)
MAX_DIRECTORIES = 8


def directories(tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """Yield the first image directory, its SubIFDs, and the directories that follow it."""
    first = tiff.pages.first
    for page in first, *(first.pages or ()), *tiff.pages[1:MAX_DIRECTORIES]:
        yield page.aspage()


def place(page: tifffile.TiffPage, index: int) -> tuple[int, Region]:
    """Return a strip's or tile's plane and its pixels. A tile may reach beyond the image."""
    rows = page.tilelength or min(page.rowsperstrip, page.imagelength)
    columns = page.tilewidth or page.imagewidth
    down, across = -(-page.imagelength // rows), -(-page.imagewidth // columns)
    top, left = index // across % down * rows, index % across * columns
    bottom = top + rows if page.is_tiled else min(top + rows, page.imagelength)
    return index // (down * across), Region(top, left, bottom, left + columns)


def byte_counts(page: tifffile.TiffPage) -> tuple[int, ...]:
    """Return the number of bytes to read for each strip or tile of an image."""
    offsets, size = page.dataoffsets[: prod(page.chunked)], page.parent.filehandle.size
    if len(offsets) < prod(page.chunked) or not all(offsets):
        raise InputError("the file is incomplete: its pixels are missing")
    if max(offsets) >= size:
        raise InputError(f"the file is truncated: its pixels lie beyond its {size} bytes")
    stated = [*page.databytecounts, *[0] * len(offsets)]
    counts = []
    for index, (offset, count, room) in enumerate(zip(offsets, stated, _room(page))):
        available = max(min(count, size - offset), room)
        if page.compression == tifffile.COMPRESSION.NONE:
            if available < (needed := _uncompressed_bytes(page, index)):
                raise InputError(
                    f"the file is truncated or incomplete: a strip or tile of its pixels has "
                    f"{available} bytes of {needed}"
                )
            counts.append(needed)
        elif page.compression in SELF_DELIMITING or not count:
            counts.append(available)
        else:
            counts.append(min(count, available))
    return tuple(counts)


def streams(page: tifffile.TiffPage) -> Iterator[bytes]:
    """Yield the compressed bytes of each strip or tile. A JPEG runs on to its end marker."""
    file = page.parent.filehandle
    for offset, count, room in zip(page.dataoffsets, page.databytecounts, _room(page)):
        file.seek(offset)
        data = file.read(count)
        if page.compression in JPEG_COMPRESSIONS and count < room and _scan_end(data) < 0:
            longer = data + file.read(room - count).partition(START_OF_IMAGE)[0]
            data = longer if _scan_end(longer) >= 0 else data
        yield data


def whole_jpeg(data: bytes, decode: Callable[[bytes], np.ndarray]) -> np.ndarray:
    """Decode a JPEG stream to (rows, columns, channels), or refuse it if its samples run out."""
    end = _scan_end(data)
    scan = data[:end] if end >= 0 else data.rstrip(b"\xff")
    samples = decode(data if end >= 0 else scan + END_OF_IMAGE)
    # libjpeg gives rows that it has no data for the middle code.
    last = samples[-1]
    if end >= 0 and (last.min() != last.max() or int(last.max()).bit_count() != 1):
        return samples
    # If every sample is there, what follows the scan changes none.
    for filler in b"\xa5", b"\x5a":
        if not np.array_equal(samples, decode(scan + filler * 64 + END_OF_IMAGE)):
            raise InputError("the file is truncated: a JPEG strip or tile lacks its last samples")
    return samples


def _scan_end(data: bytes) -> int:
    """The position of the end marker, or -1. A table before the scan may hold the same bytes."""
    return data.rfind(END_OF_IMAGE, max(data.find(START_OF_SCAN), 0))


def _uncompressed_bytes(page: tifffile.TiffPage, index: int) -> int:
    rows, columns = place(page, index)[1].shape
    return rows * -(-columns * page.shaped[4] * page.bitspersample // 8)


def _room(page: tifffile.TiffPage) -> list[int]:
    """For each strip or tile, the bytes up to whatever the file holds next."""
    size = page.parent.filehandle.size
    starts = {size, *page.dataoffsets}
    for each in directories(page.parent):
        starts |= {each.offset, *each.dataoffsets, *(tag.valueoffset for tag in each.tags)}
    ordered = sorted(start for start in starts if start <= size)
    return [ordered[bisect_right(ordered, at)] - at for at in page.dataoffsets if at < size]
