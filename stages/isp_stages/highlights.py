from functools import partial
from typing import Self

import numpy as np
from pydantic import PositiveFloat

from isp import arrays
from isp.arrays import Array
from isp.camera import Gains
from isp.fields import Field, Product
from isp.frame import to_numpy
from isp.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op, Proxy
from isp.plan import Plan
from isp.region import Grid
from isp.stage import Stage
from isp_stages.statistics import sensor_colours

# Shares of the clip level between which a channel comes to count as clipped.
ONSET, CLIPPED = 0.94, 0.985


class Highlights(Stage):
    """Rebuilds clipped channels, so that blown highlights are neutral and not magenta."""

    name = "highlights"
    takes = (Domain.CAMERA_RGB,)
    reverses = "lossily"

    clip: PositiveFloat | Gains | None = None
    """Where the sensor, or each colour, clips, with white at 1. Default: 1, or less if it shows."""

    def resolve(self, plan: Plan) -> Self:
        return self if self.clip else self.but(clip=_clip_levels(sensor_colours(plan)))

    def ops(self, meta: Metadata) -> list[Op]:
        return [Rebuild(Product([meta.per_colour(np.ones(3) * (self.clip or 1)), meta.gain]))]


class Rebuild(Neighbourhood):
    margin = 6

    def __init__(self, limit: Field) -> None:
        self.limit = limit

    def filter(self, pixels: Array, grid: Grid) -> Array:
        limit = arrays.like(self.limit.at(grid), pixels)
        fullest = arrays.across_channels("maximum", pixels / limit)
        if fullest.max() < ONSET:
            return pixels
        # Only the few pixels at or near a highlight are worked on.
        near = arrays.extremes(fullest, np.ones((2 * self.margin + 1,) * 2))[1]
        chosen = np.unravel_index(np.flatnonzero(to_numpy(near > ONSET)), near.shape[:-1])
        limit = arrays.namespace(pixels).broadcast_to(limit, pixels.shape)
        result = pixels + 0
        result[chosen] = _rebuilt(*(values[chosen][None] for values in (pixels, limit, near)))[0]
        return result

    def preview(self, proxy: Proxy) -> Proxy:
        limit = np.broadcast_to(self.limit.at(proxy.grid), proxy.pixels.shape)
        return Proxy(_rebuilt(proxy.pixels, limit, 0 * limit[..., :1]), proxy.grid)


def _rebuilt(pixels: Array, limit: Array, near: Array) -> Array:
    """`near` is how full the fullest channel of any pixel around is."""
    lowest, total = (
        partial(arrays.across_channels, "minimum"),
        partial(arrays.mix, matrix=np.ones((1, 3))),
    )
    first, clipped = lowest(limit), arrays.smoothstep(pixels / limit, ONSET, CLIPPED)
    # A clipped channel was at least as bright as the other two suggest.
    pixels = pixels + clipped * (arrays.mix(pixels, (1 - np.eye(3)) / 2) - pixels).clip(0)
    # Where even the weakest channel is near the first to clip, no hue can be told from white.
    white = arrays.smoothstep(lowest(pixels) / first, 0.7, 0.98) * total(clipped).clip(0, 1)
    pixels = pixels + white * arrays.mix(pixels, 1 / 3 - np.eye(3))
    # Beside a blown area, interpolation mixes in its false tint: a twig in the sky turns pink.
    tint = limit - first
    is_first = arrays.like(tint == 0, pixels)
    excess = pixels - total(pixels * is_first) / total(is_first)
    share = lowest(excess / tint.clip(0.1) + 9 * is_first).clip(0, 1)
    share = share * arrays.smoothstep(near, ONSET, CLIPPED)
    return pixels + share * (total(tint) / 3 - tint)


def _clip_levels(colours: np.ndarray) -> list[float]:
    """For each colour, the level at which its brightest values pile up, else 1."""
    piles = {c: pile for c in range(3) if (pile := _pile(colours[:, c])) is not None}
    levels = {c: float(np.median(colours[pile, c])) for c, pile in piles.items()}
    found = [1.0] * 3
    for c, level in levels.items():
        # A bright wall piles up too. But its colours differ in level, and they vary together.
        shared = sum(abs(other / level - 1) < 0.07 for other in levels.values()) > 1
        spread = colours[piles[c]].std(0) / colours[piles[c]].mean(0).clip(1e-6)
        alone = np.delete(spread, c).min() > 4 * spread[c] + 0.01
        if level > (0.5 if shared else 0.7 if alone else 1):
            found[c] = min(level, 1)
    return found


def _pile(values: np.ndarray) -> np.ndarray | None:
    """Which values crowd within 1% of a level that few exceed."""
    least = max(4, len(values) // 2000)
    if len(values) < 4 * least:
        return None
    top = np.partition(values, -least)[-least]
    bright = values[values >= 0.95 * top]
    if top < 0.5:
        return None
    counts, edges = np.histogram(bright, 12, (0.95 * top, 1.01 * top))
    level = edges[counts.argmax()] + 0.0025 * top
    pile = abs(values / level - 1) < 0.01
    below, above = (abs(values / level - 0.95) < 0.01).sum(), (values > 1.02 * level).sum()
    return pile if pile.sum() >= max(least, 3 * below, 3 * above) else None
