"""Stores a DNG's samples in another way, as one camera or another would."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from isp.grid.region import Region
from isp.io.dng.tags import CFA_PHOTOMETRIC, Tag

TILE = 256
JPEG, JPEG_XL = 7, 52546


def store(source: Path, path: Path, codec: int | None = None, **options: Any) -> None:
    with tifffile.TiffFile(source) as tiff:
        codes, found = tiff.asarray(), tiff.pages.first.tags
        tags = [(t.code, t.dtype, t.count, t.value, True) for t in found if t.code in set(Tag)]
    data = codes
    if codec:
        padded = np.pad(codes, [(0, -side % TILE) for side in codes.shape])[..., None]
        tiles = Region.whole(padded.shape[:2]).tiles((TILE, TILE))
        data = (_encoded(tile.cut(padded)[..., 0].copy(), codec) for tile in tiles)
        options |= {
            "shape": codes.shape,
            "dtype": codes.dtype,
            "tile": (TILE, TILE),
            "compression": 8,
        }
    tifffile.imwrite(
        path, data, photometric=CFA_PHOTOMETRIC, extratags=tags, metadata=None, **options
    )
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(codec or tiff.pages.first.compression)


def _encoded(tile: np.ndarray, codec: int) -> bytes:
    if codec == JPEG_XL:
        return imagecodecs.jpegxl_encode(tile, lossless=True, effort=3)
    pairs = tile.reshape(TILE, TILE // 2, 2)
    return imagecodecs.jpeg8_encode(pairs, lossless=True, predictor=1, bitspersample=16)
