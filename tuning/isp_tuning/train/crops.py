"""Draws varied crops from training tiles."""

import numpy as np
import torch
from torch import Tensor

from isp_tuning import charts
from isp_tuning.train import optics, stencils
from isp_tuning.train.pictures import TILE, detail
from isp_tuning.train.recipe import Mix

RENDERED = 160
GAMMA = 2.2


class Crops:
    """Draws detailed tiles more often."""

    def __init__(self, tiles: np.ndarray, mix: Mix) -> None:
        seeds = range(min(RENDERED, len(tiles)))
        rendered = [
            charts.render(charts.KINDS[seed % len(charts.KINDS)], seed, TILE)
            for seed in (seeds if mix.charts else ())
        ]
        weights = np.array([detail(tile) for tile in tiles])
        odds = [
            *(1 - mix.charts) * weights / weights.sum(),
            *[mix.charts / max(len(rendered), 1)] * len(rendered),
        ]
        self.odds, self.mix = np.cumsum(odds), mix
        everything = [*tiles, *((255 * chart).round().astype(np.uint8) for chart in rendered)]
        self.tiles = torch.from_numpy(np.stack(everything))
        masks = np.stack([stencils.render(seed, TILE) for seed in seeds])
        self.stencils = torch.from_numpy(masks[..., None])

    def draw(self, rng: np.random.Generator, count: int, size: int, raw: bool = False) -> Tensor:
        """sRGB with white at 1, shaped (count, size, size, 3).

        Scenes for a `raw` may also be enlarged, and have a sky beyond white.
        """
        chosen = np.searchsorted(self.odds, rng.random(count) * self.odds[-1])
        return torch.stack([self._varied(rng, self.tiles[index], size, raw) for index in chosen])

    def _varied(self, rng: np.random.Generator, tile: Tensor, size: int, raw: bool) -> Tensor:
        mix, zoom = self.mix, 1.0
        if raw and rng.random() < mix.enlarged:
            zoom = 1.2 * (3.5 / 1.2) ** rng.random()
        elif rng.random() < mix.reduced:
            zoom = rng.uniform(max(0.5, size / TILE), 1)
        blurred = zoom == 1 and rng.random() < mix.blurred
        side = round(size / zoom) + 2 * blurred
        crop = _cut(rng, tile, side) / 255
        if rng.random() < mix.recoloured:
            matrix = 1 / 3 + rng.uniform(1.1, 2) * (np.eye(3) - 1 / 3)
            matrix = rng.permutation(matrix) if rng.random() < 0.5 else matrix
            crop = (crop @ crop.new_tensor(matrix.T * rng.uniform(0.8, 1.05))).clamp_(0, 1)
        blown = raw and rng.random() < mix.blown
        if blown or rng.random() < mix.overlaid:
            crop = self._overlaid(rng, crop, blown)
        if blurred:
            spread = rng.uniform(0.05, 0.4)
            crop = crop[1:-1].lerp((crop[:-2] + crop[2:]) / 2, spread)
            return crop[:, 1:-1].lerp((crop[:, :-2] + crop[:, 2:]) / 2, spread)
        return optics.resized(crop[None], size)[0].clamp_(0, None if blown else 1)

    def _overlaid(self, rng: np.random.Generator, crop: Tensor, blown: bool) -> Tensor:
        """Under a stencil of one colour or of shade, or cut by one out of a sky that clips."""
        mask = _cut(rng, self.stencils[rng.integers(len(self.stencils))], len(crop))
        light = crop**GAMMA
        if blown:
            sky = 6 ** rng.random() * np.exp(
                rng.normal(0.3, 0.1, 3) + rng.random() * np.r_[-0.4, 0, 0.4]
            )
            mask, other = 1 - mask, crop.new_tensor(sky)
        elif rng.random() < 0.45:
            other = light * rng.uniform(0.03, 0.6)
        else:
            strong = rng.random() < 0.5
            ink = rng.random(3) ** 3 if strong else rng.random() * rng.uniform(0.8, 1, 3)
            other = crop.new_tensor(ink)
        return light.lerp(other, mask) ** (1 / GAMMA)


def _cut(rng: np.random.Generator, tile: Tensor, side: int) -> Tensor:
    """A square from anywhere in a tile, in any of its eight orientations."""
    top, left = rng.integers(TILE - side + 1, size=2)
    crop = tile[top : top + side, left : left + side]
    crop = crop.flip([axis for axis in (0, 1) if rng.random() < 0.5])
    return (crop.transpose(0, 1) if rng.random() < 0.5 else crop).contiguous()
