from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Self

import cv2
import numpy as np
from pydantic import PrivateAttr

from isp import arrays, sparse
from isp.arrays import Array, Floats
from isp.config.values import Factor, Gains
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.fields import Mesh, Periodic, Product
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op, Proxy
from isp_stages.estimation.clipping import clip_levels
from isp_stages.estimation.statistics import sensor_colours

# Shares of the clip level between which a channel comes to count as clipped.
ONSET, CLIPPED = 0.94, 0.985
# Of the last channel to clip: the range of shares at which the fade to white may start, and the
# share from which a highlight tints what is beside it.
FADE_START, BLOWN_ONSET = (0.25, 0.85), 0.6
NEUTRAL = Mesh.spanning(np.ones((1, 1, 1, 1, 3)), (1, 1))


class Highlights(Stage):
    """Rebuilds clipped channels, so that highlights fade smoothly to white and are not magenta.

    A clipped channel follows the unclipped ones, in the colour of the bright surroundings.
    """

    name = "highlights"
    takes = (Domain.CAMERA_RGB,)
    reverses = "lossily"

    clip: Factor | Gains | None = None
    """Where the sensor, or each colour, clips, with white at 1. Default: 1, or less if it shows."""

    _surroundings: Mesh | None = PrivateAttr(None)

    def resolve(self, plan: Plan) -> Self:
        stage = self.replace(clip=self.clip or clip_levels(sensor_colours(plan)))
        if proxy := plan.proxy():
            limits = plan.meta.gain.at(proxy.grid) * np.float32(stage.clip)
            stage._surroundings = _bright_colours(proxy, proxy.pixels / limits)
        return stage

    def ops(self, meta: Metadata) -> list[Op]:
        limits = meta.colour_gains * (self.clip or 1)
        surroundings = self._surroundings or NEUTRAL
        return [HighlightReconstruction(limits, meta.sensor.applied_shading, surroundings)]


def _bright_colours(proxy: Proxy, shares: Floats) -> Mesh:
    """For each place, the colour of the nearest pixels that are about to clip. Its sum is 3.

    `shares` are the proxy's values over their clip levels.
    """
    fullest = arrays.across_channels("maximum", shares).clip(0, 1)
    rgb = arrays.at_least(proxy.pixels, 1e-6)
    rgb = rgb * (3 / arrays.mix(rgb, np.ones((1, 3))))
    colours = _mean_nearby(rgb, (fullest * (fullest < ONSET)) ** 8)
    dimmer = _mean_nearby(rgb, (fullest * (fullest < BLOWN_ONSET)) ** 2)
    # A sample that mixes a blown area with its edge is magenta. A magenta lamp's whole glow is.
    least = np.interp(_greenness(dimmer), [0, 0.7, 0.8], [0, 0.7, 0.95]) / _greenness(colours)
    colours[..., 1] *= np.maximum(least, 1)
    top, left = (float(line[0]) for line in proxy.grid)
    down, across = (2 * max(int(np.ptp(line)), 1) / max(len(line) - 1, 1) for line in proxy.grid)
    return Mesh(colours[None, None], (top, left), (down, across))


def _mean_nearby(rgb: Floats, weight: Floats) -> Floats:
    """At half the resolution."""
    weight = weight + 1e-12
    sums = _spread_out(cv2.pyrDown(arrays.merge([rgb * weight, weight])))
    return np.asarray(sums[..., :3] / sums[..., 3:])


def _greenness(rgb: Floats) -> Floats:
    return np.asarray(rgb[..., 1] / np.sqrt(rgb[..., 0] * rgb[..., 2]))


def _spread_out(sums: Array) -> Array:
    """Add ever wider and weaker blurs, so that weighted sums reach every place."""
    if max(sums.shape[:2]) == 1:
        return sums
    wider = cv2.pyrUp(_spread_out(cv2.pyrDown(sums)), dstsize=sums.shape[1::-1])
    return sums + 0.3 * wider


class HighlightReconstruction(Neighbourhood):
    """`limits` are the red, green and blue clip levels before `shading`.

    `surroundings` gives the colour that a clipped pixel is taken to have.
    """

    margin = 6

    def __init__(self, limits: Floats, shading: Sequence[Mesh], surroundings: Mesh) -> None:
        self.limits, self.shading = limits.reshape(3, 1), Product(shading) if shading else None
        self.surroundings = surroundings
        self._least_shading = prod(min(float(mesh.nodes.min()), 1) for mesh in shading)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        levels, shading = Periodic.of_colours(self.limits, None).at(grid, pixels), None
        at = sparse.touched(pixels > ONSET * self._least_shading * levels)
        if self.shading and at.any():
            shading = self.shading.at(grid, pixels)
            levels = shading * levels
            at = sparse.touched(pixels > ONSET * levels)
        if not at.any():
            return pixels
        # Only the pixels at or beside a highlight are worked on, and wholly blown ones hardly.
        blown = ~sparse.touched(pixels < CLIPPED * levels)
        xp, places = arrays.namespace(pixels), self._places_in_mesh(pixels, grid)

        def picked(runs: Array) -> tuple[Array, Array]:
            return sparse.pick(pixels, runs), self._limits_at(runs, pixels, shading)

        nothing = xp.zeros_like(pixels[..., :1], dtype=xp.uint8)
        blownness = sparse.changed(
            nothing,
            (blown, lambda runs: sparse.filled(nothing, runs, 255)),
            (at & ~blown, lambda runs: _blownness(*picked(runs))),
        )
        near = arrays.greatest_around(blownness, self.margin)

        def whitened(runs: Array) -> Array:
            return sparse.filled(pixels, runs, _highest(self._limits_at(runs, pixels, shading)))

        def mended(runs: Array, clipped: bool) -> Array:
            rgb, limit = picked(runs)
            if clipped:
                rgb = _reconstructed(rgb, limit, self._surroundings_at(runs, places))
            nearness = sparse.pick(near, runs)[0]
            if not nearness.any():
                return rgb
            return _untinted(rgb, limit, arrays.smoothstep(arrays.as_float(nearness), 0, 255))

        return sparse.changed(
            pixels,
            (blown, whitened),
            (at & ~blown, partial(mended, clipped=True)),
            (sparse.touched(near) & ~at, partial(mended, clipped=False)),
        )

    def preview(self, proxy: Proxy) -> Proxy:
        pixels, runs = proxy.pixels, sparse.all_runs(proxy.pixels)
        limit = self._limits_at(runs, pixels, self.shading and self.shading.at(proxy.grid))
        colour = _picked(self.surroundings.at(proxy.grid), runs)
        rgb = _reconstructed(sparse.pick(pixels, runs), limit, colour)
        return Proxy(sparse.replaced(pixels, runs, rgb), proxy.grid)

    def _places_in_mesh(self, pixels: Array, grid: Grid) -> list[Array]:
        """Each pixel's row and column among the nodes of the surroundings, as two planes."""
        mesh, xp = self.surroundings, arrays.namespace(pixels)
        y, x = (
            arrays.like((line - origin) / spacing, pixels)
            for line, origin, spacing in zip(grid, mesh.origin, mesh.spacing)
        )
        return [plane[..., None] for plane in xp.meshgrid(y, x, indexing="ij")]

    def _surroundings_at(self, runs: Array, places: list[Array]) -> Array:
        """Shaped (3, pixels)."""
        y, x = (_picked(plane, runs).reshape(-1, len(runs)) for plane in places)
        return arrays.look_up_2d(self.surroundings.nodes[0, 0], y, x).reshape(3, -1)

    def _limits_at(self, runs: Array, pixels: Array, shading: Array) -> Array:
        limit = arrays.like(self.limits, pixels)
        return limit if shading is None else limit * _picked(shading, runs)


def _reconstructed(rgb: Array, limit: Array, colour: Array) -> Array:
    """Of values shaped (3, pixels). `colour` is that of the surroundings."""
    shares = rgb / limit
    clipped = arrays.smoothstep(shares, ONSET, CLIPPED)
    trust = 1.001 - clipped
    expected = colour * ((trust * rgb).sum(0) / (trust * colour).sum(0))
    rebuilt = rgb + clipped * arrays.at_least(expected - rgb, 0, in_place=True)
    # The surroundings may be another thing altogether. So the strongest channel stays as high as
    # was measured, and the colour pales with its hue kept.
    low = _lowest(rebuilt)
    rebuilt = rebuilt - low
    rgb = low + rebuilt * ((_highest(rgb) - low + 1e-6) / (_highest(rebuilt) + 1e-6))
    # The fade to white takes the whole way from the first channel's clip to the last one's. Any
    # shorter, it shows as a ring.
    usual = colour / limit
    start = (_lowest(usual) / _highest(usual)).clip(*FADE_START)
    way = ((_lowest(shares) - start) / (CLIPPED - start)).clip(0, 1)
    # It starts slowly, since the eye sees most of the first white in a strong colour.
    fade = way * (0.4 + 0.6 * way * way * way)
    return rgb + fade * _highest(clipped) * (_highest(limit) - rgb)


def _blownness(rgb: Array, limit: Array) -> Array:
    """Bytes, shaped (1, pixels): 0 until a channel begins to clip, and 255 where all have."""
    shares = rgb / limit
    last, first = (
        arrays.quantise(share[None], 255 / (CLIPPED - onset), 8, onset)
        for share, onset in ((_lowest(shares), BLOWN_ONSET), (_highest(shares), ONSET))
    )
    return arrays.minimum(last, first)


def _picked(field: Array, runs: Array) -> Array:
    """A field's values in these runs, shaped (channels, pixels). It has no batch axis."""
    return sparse.pick(field, runs % sparse.count(field))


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


def _highest(rgb: Array) -> Array:
    return arrays.namespace(rgb).amax(rgb, 0)
