from collections.abc import Callable
from dataclasses import dataclass

from isp import arrays, sparse
from isp.arrays import Array, Indices
from isp.config.values import Place
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.fields import Field
from isp.grid.region import Grid, ring
from isp.model import sensor
from isp.model.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op, PointOp

# A stuck sample differs from all eight like it by this factor and by this much of white.
FACTOR, LEAST = 1.5, 0.03
# And it stands out this much more than anything around it, which no star or fine line does.
ISOLATION = 12


class Defects(Stage):
    """Mends stuck samples that it finds, and marks listed ones for `demosaic` to fill in."""

    name = "defects"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"

    find: bool = True
    """Whether to look for hot and dead samples in the frame."""
    places: list[Place] = []
    """Rows and columns, beside those that the file and the camera file list."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return meta.replace(defects=meta.sensor.defects.with_places(self.places))

    def ops(self, meta: Metadata) -> list[Op]:
        return [StuckPixelCorrection(meta.cfa)] if self.find and meta.cfa else []

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        listed = self.describe_input(meta).sensor.defects
        return [DeadSamples(listed.mask(meta.cfa))] if meta.cfa and listed else []

    def after(self, meta: Metadata) -> Metadata:
        described = self.describe_input(meta).sensor
        if meta.cfa is None or not described.defects:
            return meta
        return meta.replace(missing=described.bad_sites(meta.shape), defects=sensor.Defects())


@dataclass(eq=False)
class DeadSamples(PointOp):
    """Sets the samples at which a mask is 1 to black."""

    mask: Field

    def map(self, pixels: Array, grid: Grid) -> Array:
        return pixels * (1 - self.mask.at(grid, pixels))


class StuckPixelCorrection(Neighbourhood):
    def __init__(self, cfa: CFA) -> None:
        self.cfa, self.margin = cfa, max(cfa.period) + 2
        self._alike, self._near = ring(1) * cfa.period, ring(2)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        xp, (*batch, y, x) = arrays.namespace(pixels), self._suspects(pixels[..., 0])
        if not len(y):
            return pixels

        def around(offsets: Indices) -> Array:
            *first, row, column = (i.reshape(-1, *[1] * (offsets.ndim - 1)) for i in (*batch, y, x))
            moves = arrays.indices_like(offsets, pixels)
            return pixels[(*first, row + moves[..., 0], column + moves[..., 1], 0)]

        alike, own = around(self._alike), pixels[(*batch, y, x, 0)]
        expected = arrays.median(alike)
        # Each neighbour against the mean of its own kind, without the suspect.
        others = self._near[:, None] + self._alike
        counted = arrays.like(others.any(2), pixels)
        usual = (around(others) * counted).sum(2) / counted.sum(1)
        unrest = xp.amax(abs(around(self._near) - usual), 1)
        stuck = abs(own - expected) > ISOLATION * unrest
        mended = pixels + 0
        mended[(*batch, y, x, 0)] = xp.where(stuck, expected, own)
        return mended

    def _suspects(self, values: Array) -> tuple[Array, ...]:
        """Where a sample is far above or below all eight of its kind around it, which agree."""
        xp, margin, (height, width) = arrays.namespace(values), self.margin, values.shape[-2:]
        # As one long row the samples are fast, and their neighbours wrong only in the margin.
        row, moves = values.reshape(-1), self._alike @ [width, 1]
        far, across = int(moves[-1]), int(moves[4])
        low, high = (_of_ring(pick, row, far - across, across) for pick in (xp.minimum, xp.maximum))
        places = far + sparse.places(
            _apart(*(v[None, :, None] for v in (row[far:-far], low, high)))
        )
        own, alike = row[places], row.take(places + arrays.indices_like(moves[:, None], row))
        mean = alike.mean(0)
        kept = (own - mean) ** 2 > ISOLATION**2 * ((alike - mean) ** 2).mean(0)
        *batch, y, x = xp.unravel_index(places[kept], values.shape)
        inside = (y >= margin) & (y < height - margin) & (x >= margin) & (x < width - margin)
        return tuple(axis[inside] for axis in (*batch, y, x))


def _of_ring(pick: Callable[..., Array], row: Array, down: int, across: int) -> Array:
    """The least or greatest of the eight samples that lie these steps around each."""
    sides = pick(row[: -2 * across], row[2 * across :])
    lines = pick(sides, row[across:-across])
    return pick(pick(lines[: -2 * down], lines[2 * down :]), sides[down:-down])


def _apart(values: Array, low: Array, high: Array) -> Array:
    hot = values > arrays.scaled(high, FACTOR, LEAST, in_place=True)
    hot |= values < arrays.scaled(low, 1 / FACTOR, -LEAST / FACTOR, in_place=True)
    return hot
