"""Training pictures: loading them as tiles, and holding some out."""

import re
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np

from isp.errors import InputError
from isp_tuning.pictures.files import find_pictures, read_picture

TILE = 256


def load(folders: Sequence[Path], held_out: float) -> tuple[np.ndarray, np.ndarray]:
    """Tiles for training and for validation, in 8-bit sRGB. No photograph is in both."""
    photographs: dict[str, list[np.ndarray]] = {}
    for folder in folders:
        for path in find_pictures([folder]):
            # Tiles cut beforehand are named like 017_2, after their photograph.
            name = path.stem.split("_")[0] if re.fullmatch(r"\d+_\d+", path.stem) else path.stem
            photographs.setdefault(name, []).extend(_tiles(path))
    if len(photographs) < 2:
        raise InputError(f"training needs two pictures or more, but found {len(photographs)}")
    names = sorted(photographs, key=lambda name: crc32(name.encode()))
    kept = int(np.clip(round(held_out * len(names)), 1, len(names) - 1))
    train, validation = (
        np.stack([tile for name in part for tile in photographs[name]])
        for part in (names[kept:], names[:kept])
    )
    return train, validation


def _tiles(path: Path) -> list[np.ndarray]:
    picture = (255 * read_picture(path)).round().astype(np.uint8)
    height, width = picture.shape[:2]
    if min(height, width) < TILE:
        raise InputError(f"{path}: {width}x{height} is too small, the least is {TILE}x{TILE}")
    rows, columns = (np.linspace(0, n - TILE, n // TILE).astype(int) for n in (height, width))
    return [picture[y : y + TILE, x : x + TILE] for y in rows for x in columns]


def detail(tile: np.ndarray) -> float:
    """How much an 8-bit tile has to teach."""
    return float((cv2.Laplacian(tile, cv2.CV_32F).std() + 1) ** 0.7)
