"""Writes AVIF."""

import struct
from collections.abc import Buffer
from pathlib import Path

import imagecodecs
import numpy as np

from isp.engine.devices import cores
from isp.errors import OutputError
from isp.io import boxes, exif

# The limits beyond which libavif, and so browsers, do not decode.
MAX_SIDE, MAX_PIXELS = 32768, 16384**2
SPEED = 8
PICTURE_ITEM, EXIF_ITEM = 1, 2


def write(
    path: Path, pixels: np.ndarray, bits: int, quality: int, icc: bytes | None, tags: exif.Tags
) -> None:
    """Write upright RGB or grey, shaped (rows, columns, 3 or 1), in codes of 8, 10 or 12 bits.

    Higher codes are clipped. Chroma keeps its full resolution. A `quality` of 100 is lossless.
    """
    height, width, channels = pixels.shape
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise OutputError(
            f"an AVIF is at most {MAX_SIDE} pixels a side and {MAX_PIXELS:,} in all: write .jxl"
        )
    codes = np.minimum(pixels, 2**bits - 1)
    encoded = imagecodecs.avif_encode(
        codes if channels == 3 else codes[..., 0],
        quality,
        speed=SPEED,
        bitspersample=bits,
        pixelformat="yuv444",
        iccprofile=icc,
        numthreads=cores(),
    )
    path.write_bytes(_with_exif(bytes(encoded), exif.to_bytes(tags)))


def _with_exif(encoded: bytes, block: bytes) -> bytes:
    """Add an Exif item to a file of one picture.

    Of the encoders at hand, those that take EXIF write only 8 bits or only halved chroma.
    """
    top = dict(boxes.split(encoded))
    picture, payload = top[b"mdat"], bytes(4) + block  # the TIFF header follows at offset 0
    version, children = top[b"meta"][:4], dict(boxes.split(top[b"meta"][4:]))
    entry = boxes.box(b"infe", struct.pack(">B3x2H", 2, EXIF_ITEM, 0), b"Exif", b"Exif\0")
    reference = boxes.box(b"cdsc", struct.pack(">3H", EXIF_ITEM, 1, PICTURE_ITEM))

    def header(start: int) -> bytes:
        extents = [(EXIF_ITEM, start, len(payload))]
        extents += [(PICTURE_ITEM, start + len(payload), len(picture))]
        places = [struct.pack(">3H2I", item, 0, 1, at, size) for item, at, size in sorted(extents)]
        changed: dict[bytes, Buffer] = {
            b"iloc": struct.pack(">4xBxH", 0x44, 2) + b"".join(places),  # 4-byte offsets and sizes
            b"iinf": struct.pack(">4xH", 2) + children[b"iinf"][6:] + entry,
            b"iref": bytes(4) + reference,
        }
        meta = [boxes.box(kind, content) for kind, content in {**children, **changed}.items()]
        return boxes.box(b"ftyp", top[b"ftyp"]) + boxes.box(b"meta", version, *meta)

    return header(len(header(0)) + 8) + boxes.box(b"mdat", payload, picture)
