"""Training pictures: loading, holding some out, and drawing crops."""

import re
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np
import torch
from torch import Tensor

from isp.errors import InputError
from isp_tuning import charts
from isp_tuning.pictures.files import find_pictures, read_picture
from isp_tuning.train.recipe import Mix

TILE = 256
CHARTS = 160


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


class Crops:
    """Draws varied crops, detailed ones more often, on the device that trains."""

    def __init__(self, tiles: np.ndarray, mix: Mix, device: torch.device) -> None:
        rendered = [
            charts.render(charts.KINDS[seed % len(charts.KINDS)], seed, TILE)
            for seed in range(min(CHARTS, len(tiles)) if mix.charts else 0)
        ]
        weights = np.array([detail(tile) for tile in tiles])
        odds = [
            *(1 - mix.charts) * weights / weights.sum(),
            *[mix.charts / max(len(rendered), 1)] * len(rendered),
        ]
        self.odds, self.mix = np.cumsum(odds), mix
        everything = [*tiles, *((255 * chart).round().astype(np.uint8) for chart in rendered)]
        self.tiles = torch.from_numpy(np.stack(everything)).to(device)

    def draw(self, rng: np.random.Generator, count: int, size: int) -> Tensor:
        """sRGB on a scale of 0 to 1, shaped (count, size, size, 3)."""
        chosen = np.searchsorted(self.odds, rng.random(count) * self.odds[-1])
        return torch.stack([self._vary(rng, self.tiles[index], size) for index in chosen])

    def _vary(self, rng: np.random.Generator, tile: Tensor, size: int) -> Tensor:
        blurred = rng.random() < self.mix.blurred
        side = size + 2 * blurred
        top, left = rng.integers(TILE - side + 1, size=2)
        crop = tile[top : top + side, left : left + side]
        crop = crop.flip([axis for axis in (0, 1) if rng.random() < 0.5])
        crop = (crop.transpose(0, 1) if rng.random() < 0.5 else crop).contiguous() / 255
        if rng.random() < self.mix.recoloured:
            matrix = 1 / 3 + rng.uniform(1.1, 2) * (np.eye(3) - 1 / 3)
            matrix = rng.permutation(matrix) if rng.random() < 0.5 else matrix
            crop = (crop @ crop.new_tensor(matrix.T * rng.uniform(0.8, 1.05))).clamp_(0, 1)
        if blurred:
            spread = rng.uniform(0.05, 0.4)
            crop = crop[1:-1].lerp((crop[:-2] + crop[2:]) / 2, spread)
            crop = crop[:, 1:-1].lerp((crop[:, :-2] + crop[:, 2:]) / 2, spread)
        return crop
