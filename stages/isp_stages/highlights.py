from collections.abc import Sequence
from functools import partial, reduce
from typing import Self

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.camera import Factor, Gains
from isp.fields import Field, Product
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

    clip: Factor | Gains | None = None
    """Where the sensor, or each colour, clips, with white at 1. Default: 1, or less if it shows."""

    def resolve(self, plan: Plan) -> Self:
        return self if self.clip else self.but(clip=_clip_levels(sensor_colours(plan)))

    def ops(self, meta: Metadata) -> list[Op]:
        return [Rebuild(meta.colour_gains * (self.clip or 1), meta.shaded)]


class Rebuild(Neighbourhood):
    margin = 6

    def __init__(self, limits: Floats, shading: Sequence[Field]) -> None:
        self.limits, self.shading = limits.reshape(3, 1), Product(shading) if shading else None

    def filter(self, pixels: Array, grid: Grid) -> Array:
        shading = self.shading and self.shading.at(grid, pixels)
        plain = pixels if shading is None else pixels / shading
        shares = (arrays.mix(plain, row[None]) for row in np.eye(3) / self.limits)
        fullest = reduce(arrays.namespace(pixels).maximum, shares)
        if fullest.max() < ONSET:
            return pixels
        # Only the few pixels at or near a highlight are worked on.
        near = arrays.greatest_around(fullest, self.margin).reshape(-1)
        (chosen,) = arrays.nonzero(near > ONSET)
        return self._at(chosen, pixels, shading, near[chosen])

    def preview(self, proxy: Proxy) -> Proxy:
        every, shading = (
            np.arange(proxy.pixels.size // 3),
            self.shading and self.shading.at(proxy.grid),
        )
        return Proxy(self._at(every, proxy.pixels, shading, np.zeros(1, np.float32)), proxy.grid)

    def _at(self, places: Array, pixels: Array, shading: Array, near: Array) -> Array:
        limit = arrays.like(self.limits, pixels)
        if shading is not None:  # which has no batch axis
            limit = limit * arrays.pick(shading, places % (len(shading) * shading.shape[1]))
        return arrays.replaced(pixels, places, _rebuilt(arrays.pick(pixels, places), limit, near))


def _rebuilt(rgb: Array, limit: Array, near: Array) -> Array:
    """Of colours shaped (3, pixels). `near` is how full the fullest channel around each is."""
    lowest = partial(arrays.namespace(rgb).amin, axis=0)
    first, clipped = lowest(limit), arrays.smoothstep(rgb / limit, ONSET, CLIPPED)
    # A clipped channel was at least as bright as the other two suggest.
    rgb = rgb + clipped * arrays.at_least(rgb.sum(0) / 2 - 1.5 * rgb, 0)
    # Where even the weakest channel is near the first to clip, no hue can be told from white.
    white = arrays.smoothstep(lowest(rgb) / first, 0.7, 0.98) * clipped.sum(0).clip(0, 1)
    rgb = rgb + white * (rgb.sum(0) / 3 - rgb)
    # Beside a blown area, interpolation mixes in its false tint: a twig in the sky turns pink.
    tint = limit - first
    is_first = arrays.like(tint == 0, rgb)
    excess = rgb - (rgb * is_first).sum(0) / is_first.sum(0)
    share = lowest(excess / arrays.at_least(tint, 0.1) + 9 * is_first).clip(0, 1)
    return rgb + share * arrays.smoothstep(near, ONSET, CLIPPED) * (tint.sum(0) / 3 - tint)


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
