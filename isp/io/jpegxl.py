"""Writes JPEG XL."""

from pathlib import Path

import imagecodecs
import numpy as np

from isp.engine.devices import cores
from isp.io import boxes, exif


def write(
    path: Path, pixels: np.ndarray, quality: int, icc: bytes | None, linear: bool, tags: exif.Tags
) -> None:
    """Write upright RGB or grey, shaped (rows, columns, 3 or 1), as uint8, uint16 or float32.

    A `quality` of 100 is lossless. Without a profile, `linear` tells linear light from sRGB.
    """
    encoded = imagecodecs.jpegxl_encode(
        pixels if pixels.shape[2] == 3 else pixels[..., 0],
        quality if quality < 100 else None,
        lossless=quality == 100,
        iccprofile=icc,
        transfer="linear" if linear else "srgb",
        usecontainer=True,
        numthreads=cores(),
    )
    parts = [boxes.box(kind, content) for kind, content in boxes.split(encoded)]
    # Before the codestream, where a reader finds it early. The TIFF header follows at offset 0.
    codestream = next(n for n, part in enumerate(parts) if part[4:8] in (b"jxlc", b"jxlp"))
    parts.insert(codestream, boxes.box(b"Exif", bytes(4), exif.to_bytes(tags)))
    with path.open("wb") as file:
        file.writelines(parts)
