"""Finds hot and dead samples of a mosaic, and replaces them."""

from functools import cache

import numpy as np

from isp import arrays, sparse
from isp.arrays import Array, Floats, Indices
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Shape, ring
from isp.model.sensor import Sensor
from isp.ops import Neighbourhood
from isp_stages.demosaic import kriging

# A stuck sample differs from others of its colour by at least this factor.
FACTOR = 1.5
# Of a star's excess, the lens spreads more than this share onto the samples beside it.
HALO = 0.05
# Added before the logarithm, in which neither white balance nor the local brightness matters.
PEDESTAL = 0.02
RADIUS = 3
MISSING = 3

type Sites = tuple[tuple[int, ...], ...]

# The offsets of a square, from its centre outwards.
_WINDOW = np.array([(0, 0), *sorted(ring(RADIUS).tolist(), key=lambda at: np.hypot(*at))])
# So many of them, after the suspect itself, give the local size of prediction errors.
INNER = 21
_NEARNESS = np.exp(-(_WINDOW[1:INNER] ** 2).sum(1) / 4)


class StuckPixelCorrection(Neighbourhood):
    """Replaces samples, alone or in pairs, that their neighbours fail to predict.

    The error must exceed `least`, and be `isolation` times the errors of the samples around.
    """

    def __init__(self, sensor: Sensor, shape: Shape, isolation: float, least: float) -> None:
        assert sensor.cfa
        cfa, tile = sensor.cfa, sensor.defects.mask(sensor.cfa).tile[..., 0]
        missing = tuple(map(tuple, np.argwhere(tile).tolist()))
        self.pattern, self.isolation, self.least = cfa, isolation, least
        self._alike, self._filters = _nearest_alike(cfa, missing), _filters(cfa, missing)
        self._reach = max(*cfa.period, int(abs(self._alike).max()))
        self.margin = self._reach + RADIUS
        # Mirrored at the frame's edge, a stuck sample would be its own neighbour. Two periods of
        # sites that all differ have no mirror, so its copy lies two periods away.
        height, width = (p * min(size // p, 2) for p, size in zip(cfa.period, shape))
        self.sites = np.arange(height * width).reshape(height, width)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        places, values = self.find(pixels, grid)
        if not len(places):
            return pixels
        mended = (pixels + 0).reshape(-1)
        mended[places] = values
        return mended.reshape(pixels.shape)

    def find(self, pixels: Array, grid: Grid) -> tuple[Array, Array]:
        """The flat indices of the stuck samples within the margin, and their estimates."""
        # As one long row the samples are fast, and their neighbours wrong only in the margin.
        row, (height, width), (down, across) = (
            pixels.reshape(-1),
            map(len, grid),
            self.pattern.period,
        )
        tables = (
            grid.rows % down * across,
            grid.columns % across,
            self._alike @ [width, 1],
            _WINDOW @ [width, 1],
        )
        row_sites, column_sites, alike, window = (arrays.indices_like(t, row) for t in tables)

        def inside(places: Array, margin: int) -> tuple[Array, Array]:
            """Which places lie so far from the edge, and their sites of the tile."""
            y, x = places // width % height, places % width
            kept = (y >= margin) & (y < height - margin) & (x >= margin) & (x < width - margin)
            return places[kept], (row_sites[y] + column_sites[x])[kept]

        places, sites = inside(self._suspects(row, down * width, across), self._reach)
        others = arrays.ordered(row.take(places[:, None] + alike[sites]))
        # The most extreme neighbour may be stuck too.
        kept = self._apart(row[places], others[:, 1] + 0, others[:, -2] + 0)
        trial = row + 0
        trial[places[kept]] = others[kept][:, 3:5].mean(1)
        places, sites = inside(places[kept], self.margin)
        errors, surroundings = (arrays.like(each, row) for each in self._filters)
        seen, without = (values.take(places[:, None] + window) for values in (row, trial))
        isolation, expected = _isolation(seen[:, 0], without, errors[sites])
        kept = isolation > self.isolation
        places, sites, seen, without, expected = (
            each[kept] for each in (places, sites, seen, without, expected)
        )
        kept = ~_is_star(seen, without, expected, surroundings[sites])
        return places[kept], expected[kept]

    def _suspects(self, row: Array, down: int, across: int) -> Array:
        """Where a sample is far above or below the four that lie these steps around it."""
        up, left, own, right, below = (
            row[None, down + step : len(row) - down + step, None]
            for step in (-down, -across, 0, across, down)
        )
        low, high = (
            pick(pick(pick(up, below), left, in_place=True), right, in_place=True)
            for pick in (arrays.minimum, arrays.maximum)
        )
        return down + sparse.places(self._apart(own, low, high))

    def _apart(self, values: Array, low: Array, high: Array) -> Array:
        hot = values > arrays.scaled(high, FACTOR, self.least, in_place=True)
        hot |= values < arrays.scaled(low, 1 / FACTOR, -self.least / FACTOR, in_place=True)
        return hot


def _isolation(own: Array, windows: Array, errors: Array) -> tuple[Array, Array]:
    """Each suspect's prediction error over those around it, and its predicted value."""
    xp = arrays.namespace(own)
    own, logs = (xp.log(arrays.at_least(v, 0) + PEDESTAL) for v in (own, windows))
    found, pull = (errors @ logs[..., None])[..., 0], errors[..., 0]
    step = found[:, 0] / pull[:, 0]
    expected, around = logs[:, 0] - step, (found - pull * step[:, None])[:, 1:]
    scale = (around**2 @ arrays.like(_NEARNESS / _NEARNESS.sum(), own) + 1e-8) ** 0.5
    # Noise grows with the root of the light, so a logarithm would make too little of a hot sample.
    error = xp.maximum(expected - own, 2 * xp.expm1((own - expected) / 2))
    return error * pull[:, 0] / scale, xp.exp(expected) - PEDESTAL


def _is_star(seen: Array, without: Array, expected: Array, surroundings: Array) -> Array:
    """Whether a bright suspect has a halo, or is part of one. `without` has no suspects."""
    excess = (seen[:, 0] - expected)[:, None]
    halo = arrays.ordered((seen[:, 1:5] - (surroundings @ without[..., None])[..., 0]) / excess)
    suspects = arrays.ordered((seen - without)[:, 1:9] / excess)
    spread = (halo[:, 0] > -HALO / 2) & (halo[:, :3].mean(1) > HALO)
    crowded = (suspects[:, -1] > 3) | (suspects[:, -2] > HALO)
    return (spread | crowded) & (excess[:, 0] > 0)


def _kinds(cfa: CFA, missing: Sites, offsets: Indices) -> Indices:
    """The colour, or `MISSING`, at these offsets from each site of the tile."""
    tile = cfa.tile.copy()
    for site in missing:
        tile[site] = MISSING
    places = np.indices(cfa.period).reshape(2, -1).T[:, None] + offsets
    return np.asarray(tile[*np.moveaxis(places % cfa.period, -1, 0)])


@cache
def _nearest_alike(cfa: CFA, missing: Sites) -> Indices:
    """For each site of the tile, the offsets of the eight nearest samples of its colour."""
    offsets = ring(2 * max(cfa.period))
    offsets = offsets[np.argsort((offsets**2).sum(1), kind="stable")]
    alike = _kinds(cfa, missing, offsets) == _kinds(cfa, missing, _WINDOW[:1])
    return np.array([offsets[own][:8] for own in alike])


@cache
def _filters(cfa: CFA, missing: Sites) -> tuple[Floats, Floats]:
    """Two sets of filters on `_WINDOW` for each site of the tile.

    The first gives the error of each of the `INNER` samples when the rest predict it. In
    photographs, all these have the same variance. The second estimates the four samples beside the
    centre from those of their colour beyond a star's reach.
    """
    colours, kinds = _kinds(cfa, (), _WINDOW), _kinds(cfa, missing, _WINDOW)
    alike, unit = kinds[..., None] == kinds[:, None], np.eye(len(_WINDOW))
    noise = np.where(kinds == MISSING, 1e6, 1e-3)[..., None] * unit
    covariance = np.array([kriging.between(*[np.c_[_WINDOW, each]] * 2) for each in colours])
    # A large variance of each colour's mean leaves flat colours without an error.
    precision = np.linalg.solve(covariance + 1e3 * alike + noise, unit[:, :INNER]).mT
    errors = precision / np.sqrt(precision.diagonal(0, 1, 2))[..., None]
    distances = ((_WINDOW[1:5, None] - _WINDOW) ** 2).sum(2).clip(1)
    weights = (alike[:, 1:5] + 1e-9) * (abs(_WINDOW).max(1) > 1) / distances
    return errors.astype(np.float32), (weights / weights.sum(2, keepdims=True)).astype(np.float32)
