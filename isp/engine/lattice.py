"""A sample of a frame that reaches from corner to corner: a few runs of its rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import lcm, sqrt

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats, Indices
from isp.engine.executor import TILE_STEP, Executor
from isp.grid.borders import mirrored
from isp.grid.region import Grid, Region, Shape
from isp.model.metadata import Metadata
from isp.ops import Neighbourhood, Op, PointOp

SIDE, COUNT = 72, 63


@dataclass(frozen=True, eq=False)
class Lattice:
    """Rectangles of a frame, side by side in one picture. Each starts at a corner of the CFA.

    Ops run on that picture as on the frame, so a rectangle's border may see the wrong neighbours.
    """

    pixels: Floats
    grid: Grid
    """Where in the frame the picture's rows and columns lie."""
    side: Shape
    """The rows and columns of each rectangle."""
    applied: int
    """How many of the plan's ops the pixels have been through."""

    @classmethod
    def at(cls, source: Array, ops: Sequence[Op], rows: Indices, columns: Indices) -> Lattice:
        """Sample what `ops` make of `source`, where runs cross. Both are shaped (runs, lines)."""
        grid, side = Grid(rows.ravel(), columns.ravel()), (rows.shape[1], columns.shape[1])
        if all(map(_keeps_places, ops)):
            before = cls(_picture(arrays.gather(source, *grid)), grid, side, 0)
            return cls(before.through(ops), grid, side, len(ops))
        read = Executor(source, ops).read
        parts = [
            [[_picture(read(Region(y[0], x[0], y[-1] + 1, x[-1] + 1)))] for x in columns]
            for y in rows
        ]
        return cls(np.block(parts), grid, side, len(ops))

    @classmethod
    def of_squares(
        cls, source: Array, ops: Sequence[Op], meta: Metadata, count: int = COUNT
    ) -> Lattice:
        """About `count` squares of the frame that `ops` make of `source`, and `meta` describes."""
        (height, width), period = meta.shape, meta.cfa.period if meta.cfa else (1, 1)
        down = int(np.clip(round(sqrt(count * height / width)), 1, count))
        return cls.at(source, ops, *map(runs, meta.shape, period, (down, count // down)))

    def continued(self, ops: Sequence[Op]) -> Lattice | None:
        """The lattice after the rest of `ops`, unless one of them moves pixels."""
        rest = ops[self.applied :]
        if not all(map(_keeps_places, rest)):
            return None
        return replace(self, pixels=self.through(rest), applied=len(ops)) if rest else self

    @property
    def squares(self) -> Floats:
        """The first channel, shaped (rectangles down, rectangles across, rows, columns)."""
        height, width = self.side
        plane = self.pixels[..., 0]
        return plane.reshape(len(plane) // height, height, -1, width).swapaxes(1, 2)

    def through(self, ops: Sequence[Op]) -> Floats:
        """The pixels after more ops, none of which may move them."""
        pixels, whole = self.pixels, Region.whole((len(self.grid.rows), len(self.grid.columns)))
        for op in ops:
            if isinstance(op, PointOp):
                pixels = op.map(pixels, self.grid)
                continue
            sites = op.cfa.tile if op.cfa else op.sites
            rows, columns = mirrored(op.source(whole), whole.shape, sites)
            grid = Grid(self.grid.rows[rows], self.grid.columns[columns])
            pixels = op.apply(arrays.gather(pixels, rows, columns), grid, whole)
        return np.asarray(pixels, np.float32)


def runs(size: int, period: int, most: int, length: int = SIDE) -> Indices:
    """Runs of whole periods that do not overlap, from edge to edge, shaped (runs, lines)."""
    step = lcm(period, TILE_STEP) if lcm(period, TILE_STEP) <= min(size, length) else period
    length = min(length, size) // step * step
    starts = np.linspace(0, (size - length) // step, min(most, size // length)).round()
    return starts.astype(np.intp)[:, None] * step + np.arange(length)


def _keeps_places(op: Op) -> bool:
    return isinstance(op, PointOp | Neighbourhood) and not op.whole_frame


def _picture(pixels: Array) -> Floats:
    """As an array of floats. Of a batch, the first."""
    return np.asarray(arrays.to_numpy(pixels.reshape(-1, *pixels.shape[-3:])[0]), np.float32)
