from collections.abc import Sequence
from functools import partial, reduce
from typing import Self

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.fields import Field, Product
from isp.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op, Proxy
from isp.plan import Plan
from isp.region import Grid
from isp.stage import Stage
from isp.values import Factor, Gains
from isp_stages.clip_estimate import clip_levels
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
        return self if self.clip else self.but(clip=clip_levels(sensor_colours(plan)))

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
