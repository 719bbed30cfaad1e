from collections.abc import Sequence
from functools import partial, reduce
from typing import Self

import numpy as np

from isp import arrays, sparse
from isp.arrays import Array, Floats
from isp.config.values import Factor, Gains
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.fields import Field, Product
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op, Proxy
from isp_stages.estimation.clipping import clip_levels
from isp_stages.estimation.statistics import sensor_colours

# Shares of the clip level between which a channel comes to count as clipped.
ONSET, CLIPPED = 0.94, 0.985


class Highlights(Stage):
    """Rebuilds clipped channels, so that blown highlights are neutral and not magenta."""

    name = "highlights"
    takes = (Domain.CAMERA_RGB,)
    reverses = "lossily"

    clip: Factor | Gains | None = None
    """Where the sensor, or each colour, clips, with white at 1. Default: 1, or less if it shows."""

    def resolve(self, plan: Plan) -> Self:
        return self if self.clip else self.replace(clip=clip_levels(sensor_colours(plan)))

    def ops(self, meta: Metadata) -> list[Op]:
        return [
            HighlightReconstruction(
                meta.colour_gains * (self.clip or 1), meta.sensor.applied_shading
            )
        ]


class HighlightReconstruction(Neighbourhood):
    margin = 6

    def __init__(self, limits: Floats, shading: Sequence[Field]) -> None:
        self.limits, self.shading = limits.reshape(3, 1), Product(shading) if shading else None
        self._to_shares = np.eye(3) / self.limits

    def filter(self, pixels: Array, grid: Grid) -> Array:
        shading = self.shading and self.shading.at(grid, pixels)
        plain = pixels if shading is None else pixels / shading
        shares = (arrays.mix(plain, row[None]) for row in self._to_shares)
        fullest = reduce(partial(arrays.maximum, in_place=True), shares)
        # From the onset to the clip in 256 levels: bytes are searched four times as fast.
        clipping = arrays.quantise(fullest, 255 / (CLIPPED - ONSET), 8, ONSET)
        if not clipping.max():
            return pixels
        # Only the few pixels at or beside a highlight are worked on.
        near = arrays.greatest_around(clipping, self.margin)
        at, around = sparse.touched(clipping), sparse.touched(near)
        inner, xp = sparse.places(at), arrays.namespace(pixels)
        runs = xp.concatenate([inner, sparse.places(around ^ at)])
        rgb, limit = sparse.pick(pixels, runs), self._limits_at(runs, pixels, shading)
        count = rgb.shape[1] // len(runs) * len(inner)
        rgb = xp.concatenate([_reconstructed(rgb[:, :count], limit[:, :count]), rgb[:, count:]], 1)
        nearness = arrays.smoothstep(arrays.as_float(sparse.pick(near, runs)[0]), 0, 255)
        return sparse.replaced(pixels, runs, _untinted(rgb, limit, nearness))

    def preview(self, proxy: Proxy) -> Proxy:
        pixels, runs = proxy.pixels, sparse.all_runs(proxy.pixels)
        limit = self._limits_at(runs, pixels, self.shading and self.shading.at(proxy.grid))
        rgb = _reconstructed(sparse.pick(pixels, runs), limit)
        return Proxy(sparse.replaced(pixels, runs, rgb), proxy.grid)

    def _limits_at(self, runs: Array, pixels: Array, shading: Array) -> Array:
        limit = arrays.like(self.limits, pixels)
        if shading is None:
            return limit
        # The shading has no batch axis.
        return limit * sparse.pick(shading, runs % len(sparse.all_runs(shading)))


def _reconstructed(rgb: Array, limit: Array) -> Array:
    """Of colours shaped (3, pixels)."""
    first, clipped = _lowest(limit), arrays.smoothstep(rgb / limit, ONSET, CLIPPED)
    # A clipped channel was at least as bright as the other two suggest.
    rgb = rgb + clipped * arrays.at_least(rgb.sum(0) / 2 - 1.5 * rgb, 0)
    # Where even the weakest channel is near the first to clip, no hue can be told from white.
    white = arrays.smoothstep(_lowest(rgb) / first, 0.7, 0.98) * clipped.sum(0).clip(0, 1)
    return rgb + white * (rgb.sum(0) / 3 - rgb)


def _untinted(rgb: Array, limit: Array, nearness: Array) -> Array:
    """Beside a blown area, interpolation mixes in its false tint: a twig in the sky turns pink."""
    tint = limit - _lowest(limit)
    is_first = arrays.like(tint == 0, rgb)
    excess = rgb - (rgb * (is_first / is_first.sum(0))).sum(0)
    excess /= arrays.at_least(tint, 0.1)
    excess += 9 * is_first
    share = _lowest(excess).clip(0, 1) * nearness
    return rgb + share * (tint.sum(0) / 3 - tint)


def _lowest(rgb: Array) -> Array:
    return arrays.namespace(rgb).amin(rgb, 0)
