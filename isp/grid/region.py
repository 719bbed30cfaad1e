"""Places in a frame: rectangles, and the rows and columns that a block of pixels came from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isp.arrays import Array, Indices
from isp.errors import SettingsError

type Shape = tuple[int, int]
type Box = tuple[int, int, int, int]
"""Left, top, width and height: a rectangle as users give it."""


def ring(reach: int) -> Indices:
    """The (row, column) offsets of a square, row by row, without its centre."""
    offsets = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    return offsets[offsets.any(1)]


class Grid(NamedTuple):
    """The frame's row of each row of some pixels, and its column of each column."""

    rows: Indices
    columns: Indices

    def repeat(self, tile: Array) -> Array:
        """The values of a tile that repeats from the frame's corner, at these pixels."""
        rows, columns = self.rows % len(tile), self.columns % tile.shape[1]
        if isinstance(tile, np.ndarray):
            return tile.take(columns, 1).take(rows, 0)
        return tile[:, columns][rows]


class Region(NamedTuple):
    """A rectangle of pixels. `bottom` and `right` are excluded. It may overhang the frame."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: Shape) -> Region:
        return cls(0, 0, *shape)

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def grid(self) -> Grid:
        return Grid(np.arange(self.top, self.bottom), np.arange(self.left, self.right))

    def part(self, box: Box) -> Region:
        """A box, counted from this region's corner, which must lie inside it."""
        left, top, width, height = box
        part = Region(top, left, top + height, left + width).moved(self.top, self.left)
        if part.overlap(self) != part or min(part.shape) < 1:
            size = "{1}x{0}".format(*self.shape)
            raise SettingsError(f"the box {list(box)} is empty or outside the picture of {size}")
        return part

    def grown(self, margin: int) -> Region:
        top, left, bottom, right = self
        return Region(top - margin, left - margin, bottom + margin, right + margin)

    def moved(self, down: int, across: int) -> Region:
        return Region(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def aligned(self, step: Shape, origin: Shape = (0, 0)) -> Region:
        """The least region around this one whose edges lie whole steps from `origin`."""
        return Region(
            self.top - (self.top - origin[0]) % step[0],
            self.left - (self.left - origin[1]) % step[1],
            self.bottom + (origin[0] - self.bottom) % step[0],
            self.right + (origin[1] - self.right) % step[1],
        )

    def overlap(self, other: Region) -> Region:
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Region(top, left, max(top, bottom), max(left, right))

    def cut(self, pixels: Array, held: Region | None = None) -> Array:
        """A view of this region in `pixels`, which hold the region `held` (default: the frame)."""
        top, left, bottom, right = self.moved(-held.top, -held.left) if held else self
        return pixels[..., top:bottom, left:right, :]

    def tiles(self, size: Shape) -> Iterator[Region]:
        for top in range(self.top, self.bottom, size[0]):
            for left in range(self.left, self.right, size[1]):
                yield Region(top, left, top + size[0], left + size[1]).overlap(self)
