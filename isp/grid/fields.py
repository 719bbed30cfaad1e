"""Values that depend on the position in the frame, computed only where they are needed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import mul
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from isp.arrays import Array, Floats, Indices, gather, is_tensor, like
from isp.grid.cfa import CFA
from isp.grid.move import Move
from isp.grid.region import Grid, Region, Shape

BAND_ROWS = 64


class Field(Protocol):
    def at(self, grid: Grid, beside: Array = None) -> Array:
        """Values that broadcast against pixels shaped (rows, columns, channels).

        They are computed in the library and on the device of the pixels `beside`.
        """


@dataclass(frozen=True, eq=False)
class Periodic:
    """A repeating tile, shaped (rows, columns, channels)."""

    tile: Floats

    @classmethod
    def of_colours(cls, values: ArrayLike, cfa: CFA | None) -> Periodic:
        """One value for each colour: on the sites of a mosaic, or on the channels of RGB."""
        return cls(cfa.pick(values) if cfa else np.asarray(values, np.float32).reshape(1, 1, -1))

    def at(self, grid: Grid, beside: Array = None) -> Array:
        tile = like(self.tile, beside)
        if self.tile.size == 1:
            return tile
        # A whole row even for one value a channel: NumPy is slow to broadcast a short axis.
        return Grid(grid.rows[: 1 if len(tile) == 1 else None], grid.columns).repeat(tile)

    def moved(self, move: Move) -> Periodic:
        """The same field on the new frame."""
        return Periodic(move.tile(self.tile))


@dataclass(frozen=True, eq=False)
class Lines:
    """A value for each row plus a value for each column."""

    rows: Floats
    columns: Floats

    def at(self, grid: Grid, beside: Array = None) -> Array:
        rows, columns = like(self.rows[grid.rows], beside), like(self.columns[grid.columns], beside)
        return (rows[:, None] + columns)[..., None]

    def moved(self, move: Move) -> Lines:
        """The same field on the new frame."""
        rows, columns = (self.columns, self.rows) if move.transposed else (self.rows, self.columns)
        source = move.source(Region.whole(move.shape).grid)
        return Lines(rows[source.rows], columns[source.columns])


@dataclass(frozen=True, eq=False)
class Dense:
    """A value for each pixel, shaped (..., rows, columns, 1)."""

    values: Array

    def at(self, grid: Grid, beside: Array = None) -> Array:
        return like(gather(self.values, *grid), beside)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Gains that vary smoothly across the frame, and separately for each site of a tile.

    `nodes` is shaped (tile rows, tile columns, node rows, node columns, channels). `origin`
    and `spacing` are in pixels. The gain is 1 outside `area`, if one is given.
    """

    nodes: Floats
    origin: tuple[float, float]
    spacing: tuple[float, float]
    area: Region | None = None

    @classmethod
    def spanning(cls, nodes: Floats, shape: Shape) -> Mesh:
        """With its outer nodes on the edges of the frame."""
        down, across = (size / max(n - 1, 1) for size, n in zip(shape, nodes.shape[2:4]))
        return cls(nodes.astype(np.float32), (-0.5, -0.5), (down, across))

    def at(self, grid: Grid, beside: Array = None) -> Array:
        above, below, down = self._between(grid.rows, 0)
        left, right, across = self._between(grid.columns, 1)
        first, site = above.min(), grid.columns % self.nodes.shape[1]
        # Along the few rows of nodes nearby, and then from them to every row of pixels.
        nodes = self.nodes[:, :, first : below.max() + 1].transpose(2, 0, 1, 3, 4)
        count, height, _, width, channels = nodes.shape
        nodes = nodes.reshape(count * height, -1, channels)
        lines = nodes.take(site * width + left, 1)
        lines = lines + (nodes.take(site * width + right, 1) - lines) * across[:, None]
        above, below = ((node - first) * height + grid.rows % height for node in (above, below))
        gains = _blended(like(lines.reshape(len(lines), -1), beside), above, below, down)
        gains = gains.reshape(len(down), -1, channels)
        if self.area:
            gains[(grid.rows < self.area.top) | (grid.rows >= self.area.bottom)] = 1
            gains[:, (grid.columns < self.area.left) | (grid.columns >= self.area.right)] = 1
        return gains

    def per_colour(self, cfa: CFA) -> Mesh:
        """The mean gain of each colour, as it stands in the channels after demosaicking."""
        grid = Region.whole(tuple(np.lcm(cfa.period, self.nodes.shape[:2]))).grid
        masks = grid.repeat(cfa.masks)
        means = np.einsum("yxij,yxc->ijc", grid.repeat(self.nodes)[..., 0], masks)
        return replace(self, nodes=(means / masks.sum((0, 1)))[None, None])

    def moved(self, move: Move) -> Mesh:
        """The same field on the new frame."""
        nodes, order = move.tile(self.nodes), -1 if move.transposed else 1
        nodes = nodes.swapaxes(2, 3) if move.transposed else nodes
        origin = (np.add(self.origin[::order], 0.5) - move.start) / move.step - 0.5
        spacing = np.divide(self.spacing[::order], move.step)
        for axis in np.flatnonzero(spacing < 0).tolist():
            origin[axis] += spacing[axis] * (nodes.shape[2 + axis] - 1)
            nodes = np.flip(nodes, 2 + axis)
        (top, left), (down, across) = origin.tolist(), abs(spacing).tolist()
        return Mesh(nodes, (top, left), (down, across), self.area and move.region(self.area))

    def stretched(self, shape: Shape, to: Shape) -> Mesh:
        """The mesh over a frame of another size, with its tile of sites unchanged."""
        return replace(self.moved(Move.resize(shape, to)), nodes=self.nodes)

    def retagged(self, old: CFA, new: CFA) -> Mesh:
        """The mesh with the gains for each colour of `old` on the sites of `new`."""
        return replace(self, nodes=old.remap_colours(self.nodes, new))

    def on_sites(self, cfa: CFA) -> Mesh:
        """The inverse of `per_colour`: each site takes the gain of its colour's channel."""
        per_colour = np.broadcast_to(self.nodes[0, 0], (*self.nodes.shape[2:4], 3))
        return replace(self, nodes=np.moveaxis(per_colour, -1, 0)[cfa.tile][..., None])

    def _between(self, pixels: Indices, axis: int) -> tuple[Indices, Indices, Floats]:
        last = self.nodes.shape[2 + axis] - 1
        position = ((pixels - self.origin[axis]) / self.spacing[axis]).clip(0, last)
        before = position.astype(np.intp)
        return before, np.minimum(before + 1, last), (position - before).astype(np.float32)


def _blended(lines: Array, above: Indices, below: Indices, down: Floats) -> Array:
    """For each row, the line `above` moved the share `down` towards the line `below`.

    As a product of matrices it is one pass, in bands so that few of the weights are zeros.
    """
    shares, rows = np.zeros((len(down), len(lines)), np.float32), np.arange(len(down))
    shares[rows, below] = down
    shares[rows, above] += 1 - down
    if is_tensor(lines):
        return like(shares, lines) @ lines
    result = np.empty((len(rows), lines.shape[1]), np.float32)
    for band in (slice(top, top + BAND_ROWS) for top in range(0, len(rows), BAND_ROWS)):
        used = slice(above[band].min(), below[band].max() + 1)
        np.matmul(shares[band, used], lines[used], result[band])
    return result


class Product:
    """Fields multiplied together. Of none, it is 1."""

    def __init__(self, factors: Iterable[Field]) -> None:
        self.factors = tuple(factors)

    def at(self, grid: Grid, beside: Array = None) -> Array:
        values = [factor.at(grid, beside) for factor in self.factors]
        return reduce(mul, values) if values else like([[[1]]], beside)
