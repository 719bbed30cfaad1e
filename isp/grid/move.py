"""Crops, flips, binning and resizing as one value, which tiles, places and regions can follow."""

from math import floor, lcm
from typing import Any, NamedTuple

import numpy as np

from isp.arrays import Indices
from isp.grid.region import Grid, Region, Shape


class Move(NamedTuple):
    """Where the pixels of a new frame lie in an old one.

    The old frame is first transposed, if `transposed`. Along each axis, the new frame's pixel edge
    `i` then lies at `start + step * i` old pixels. A negative step is a flip.

    >>> Move.crop(Region(2, 3, 6, 8)).places(np.array([[0, 0], [4, 4]])).tolist()
    [[2, 1]]
    """

    shape: Shape
    """The new frame's rows and columns."""
    start: tuple[float, float] = (0, 0)
    step: tuple[float, float] = (1, 1)
    transposed: bool = False

    @classmethod
    def crop(cls, region: Region) -> Move:
        """Keep one region."""
        return cls(region.shape, (region.top, region.left))

    @classmethod
    def flip(cls, shape: Shape, transpose: bool, rows: bool, columns: bool) -> Move:
        """Transpose a frame of `shape`, then reverse its rows and its columns, each if asked."""
        height, width = shape[::-1] if transpose else shape
        step = -1 if rows else 1, -1 if columns else 1
        return cls((height, width), (height * rows, width * columns), step, transpose)

    @classmethod
    def binning(cls, shape: Shape, block: int, offset: Shape) -> Move:
        """Make one pixel of each whole block. The first block starts at `offset`."""
        binned = (shape[0] - offset[0]) // block, (shape[1] - offset[1]) // block
        return cls(binned, offset, (block, block))

    @classmethod
    def resize(cls, shape: Shape, to: Shape) -> Move:
        """Stretch a frame of `shape` to another size."""
        return cls(to, step=(shape[0] / to[0], shape[1] / to[1]))

    @property
    def block(self) -> int | None:
        """Old pixels along the side of a new one, or None unless that is one whole number."""
        down, across = np.abs(self.step).tolist()
        return int(down) if down == across and down % 1 == 0 else None

    def source(self, grid: Grid) -> Grid:
        """The old pixels under the centres of new ones, in the old frame once it is transposed."""
        lines = zip(grid, self.start, self.step)
        return Grid(*(np.floor(at + step * (i + 0.5)).astype(np.intp) for i, at, step in lines))

    def tile(self, tile: Any) -> Any:
        """A repeating tile, shaped (rows, columns, ...), as it lies on the new frame.

        A new pixel that covers several old ones gets their mean.
        """
        tile, block = tile.swapaxes(0, 1) if self.transposed else tile, self.block
        if block is None:
            return tile.mean((0, 1), keepdims=True)
        height, width = (lcm(size, block) for size in tile.shape[:2])
        unbinned = self._replace(step=(self.step[0] / block, self.step[1] / block))
        sites = unbinned.source(Region.whole((height, width)).grid).repeat(tile)
        if block == 1:
            return sites
        return sites.reshape(height // block, block, -1, block, *tile.shape[2:]).mean((1, 3))

    def places(self, places: Indices) -> Indices:
        """Old pixels, shaped (count, 2), as the new pixels that hold them. Others are left out."""
        places = places[:, ::-1] if self.transposed else places
        moved = np.floor((places + 0.5 - self.start) / self.step).astype(np.intp)
        return np.asarray(moved[((moved >= 0) & (moved < self.shape)).all(1)])

    def region(self, region: Region) -> Region:
        """The part of the new frame that an old region covers. It may be empty."""
        corners = np.reshape(region, (2, 2))[:, :: -1 if self.transposed else 1]
        edges = np.sort((corners - self.start) / self.step, 0).ravel()
        return Region(*(floor(edge + 1e-6) for edge in edges)).overlap(Region.whole(self.shape))
