"""Compresses a DNG's samples without loss, and renders its preview."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import imagecodecs
import numpy as np

from isp import colour
from isp.arrays import Array
from isp.engine.devices import cores
from isp.grid.region import Region, Shape
from isp.model.metadata import Metadata
from isp.model.sensor import Levels

TILE_SIDE, PREVIEW_SIDE = 256, 1024


def tile_shape(shape: Shape) -> Shape:
    """Multiples of 16, as TIFF asks. LibRaw misreads a tile that is wider than the frame."""
    height, width = (max(min(side, TILE_SIDE) // 16, 1) * 16 for side in shape)
    return height, width


def tiles(codes: np.ndarray) -> Iterator[bytes]:
    """Yield uint16 codes, (rows, columns, 1 or 3), as tiles of lossless JPEG.

    That is the one compression of integers that LibRaw, darktable and RawTherapee all read.
    """
    size = tile_shape(codes.shape[:2])
    parts = (region.cut(codes) for region in Region.whole(codes.shape[:2]).tiles(size))
    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(partial(_encoded, size=size), parts, buffersize=4 * cores())


def _encoded(part: np.ndarray, size: Shape) -> bytes:
    tile = np.zeros((*size, part.shape[2]), np.uint16)
    tile[: len(part), : part.shape[1]] = part
    # As two components, each sample of a mosaic is predicted from the last of its own colour.
    tile = tile if part.shape[2] == 3 else tile.reshape(len(tile), -1, 2)
    return bytes(imagecodecs.jpeg8_encode(tile, lossless=True, predictor=1, bitspersample=16))


def preview(codes: np.ndarray, levels: Levels, meta: Metadata) -> np.ndarray:
    """A small, plain rendering of the default crop as 8-bit sRGB, in the stored orientation."""
    crop = meta.geometry.crop or Region.whole(meta.shape)
    scale = min(PREVIEW_SIDE / max(crop.shape), 1)
    height, width = (max(round(side * scale), 1) for side in crop.shape)
    shrunk = partial(cv2.resize, dsize=(width, height), interpolation=cv2.INTER_AREA)
    rgb: Array = np.zeros((height, width, 3), np.float32)
    if cfa := meta.cfa:
        whole = crop.aligned(cfa.period, (0, 0)).overlap(Region.whole(meta.shape)).cut(codes)
        for (y, x), own in np.ndenumerate(cfa.tile):
            if (sites := whole[y :: cfa.period[0], x :: cfa.period[1], 0]).size:
                rgb[..., own] += shrunk(sites) / np.float32((cfa.tile == own).sum())
    else:
        rgb += shrunk(crop.cut(codes))
    rgb = ((rgb - np.float32(levels.black.mean())) / np.float32(levels.span.mean())).clip(0)
    neutral = meta.capture.neutral
    neutral = rgb.mean((0, 1), float) + 1e-6 if neutral is None else neutral
    neutral = neutral / neutral.max()
    # Clipped once balanced, so that blown highlights are white.
    rgb = np.minimum(rgb / neutral.astype(np.float32), 1)
    matrix = meta.capture.profile.matrix(neutral) if meta.capture.profile else np.eye(3)
    rgb = cv2.transform(rgb, matrix * meta.encoding.exposure * 2**meta.capture.baseline_exposure)
    return np.asarray((colour.encode(rgb.clip(0, 1)) * 255).round(), np.uint8)
