"""Writes the TIFF structure of a picture or a DNG, with its EXIF."""

import struct
from collections.abc import Iterable
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL.ExifTags import Base
from PIL.TiffTags import LONG

from isp.engine.executor import TILE_STEP
from isp.io import exif

# Beyond this many bytes of pixels, 32-bit offsets may not reach.
CLASSIC_BYTES = 2**32 - 2**28


def write_picture(
    path: Path,
    bands: Iterable[np.ndarray],
    shape: tuple[int, int, int],
    bits: int,
    icc: bytes | None,
    tags: exif.Tags,
) -> None:
    """Write uncompressed RGB or grey, while the next bands are computed. 32 bits is float."""
    stored = np.dtype("<f4" if bits == 32 else f"<u{bits // 8}")
    strips = (
        band[y : y + TILE_STEP].astype(stored, copy=False).tobytes()
        for band in bands
        for y in range(0, len(band), TILE_STEP)
    )
    write(
        path,
        strips,
        tags,
        [],
        shape=shape if shape[2] == 3 else shape[:2],
        dtype=stored,
        photometric="rgb" if shape[2] == 3 else "minisblack",
        rowsperstrip=TILE_STEP,
        iccprofile=icc,
    )


def write(
    path: Path,
    data: Any,
    tags: exif.Tags,
    extra: list[Any],
    preview: np.ndarray | None = None,
    **layout: Any,
) -> None:
    """Write a little-endian TIFF. `data`, the `extra` tags and `layout` are as tifffile takes them.

    `layout` holds `shape` and `dtype`. A `preview` of 8-bit RGB becomes a JPEG in a SubIFD.
    """
    big = prod(layout["shape"]) * np.dtype(layout["dtype"]).itemsize > CLASSIC_BYTES
    entries = [(Base.Orientation, "H", 1, tags[Base.Orientation], True), *extra]
    entries += [(t, "s", 0, exif.encoded(tags[t]), True) for t in exif.MAIN_TAGS if t in tags]
    pointers = [tag for tag in exif.SUBDIRECTORIES if tag in tags and not big]
    # tifffile writes no pointer to another directory, so the tag before each keeps its place.
    entries += [(tag - 1, "I", 1, 0, True) for tag in pointers]
    layout |= {"software": tags[Base.Software], "subifds": None if preview is None else 1}
    with tifffile.TiffWriter(path, bigtiff=big, byteorder="<") as writer:
        writer.write(data, extratags=entries, metadata=None, **layout)
        if preview is not None:
            options: dict[str, Any] = {"photometric": "rgb", "rowsperstrip": len(preview)}
            writer.write(preview, compression="jpeg", subfiletype=1, metadata=None, **options)
    with tifffile.TiffFile(path) as tiff:
        places = {tag: tiff.pages.first.tags[tag - 1].offset for tag in pointers}
    with path.open("r+b") as file:
        file.write(bytes(file.seek(0, 2) % 2))
        directories, offsets = exif.subdirectories(tags, file.tell())
        file.write(directories)
        for tag, place in places.items():
            file.seek(place)
            file.write(struct.pack("<HHII", tag, LONG, 1, offsets[tag]))
