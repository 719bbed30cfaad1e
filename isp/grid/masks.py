"""Sets of photosites, such as the defective ones."""

from dataclasses import dataclass, field

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats, Indices
from isp.grid.fields import Field, Periodic
from isp.grid.move import Move
from isp.grid.region import Grid, Region, Shape


def no_places() -> Indices:
    """An empty list of (row, column) pairs."""
    return np.zeros((0, 2), np.intp)


@dataclass(frozen=True, eq=False)
class SiteMask:
    """A field that is 1 at single photosites and at the sites of a repeating tile, else 0."""

    places: Indices = field(default_factory=no_places)
    """Rows and columns in the frame, shaped (count, 2)."""
    tile: Floats = field(default_factory=lambda: np.zeros((1, 1, 1), np.float32))
    """Ones and zeros, shaped (rows, columns, 1)."""

    @classmethod
    def of(cls, mask: Field | None, shape: Shape) -> SiteMask:
        """The photosites at which any field is set, in a frame of `shape`."""
        if mask is None or isinstance(mask, SiteMask):
            return mask or cls()
        if isinstance(mask, Periodic):
            return cls(tile=mask.tile)
        return cls(_set_places(mask, shape))

    def __bool__(self) -> bool:
        return bool(len(self.places) or self.tile.any())

    def __or__(self, other: SiteMask) -> SiteMask:
        grid = Region.whole(tuple(np.lcm(self.tile.shape[:2], other.tile.shape[:2]))).grid
        tile = np.maximum(grid.repeat(self.tile), grid.repeat(other.tile))
        return SiteMask(np.vstack([self.places, other.places]), tile)

    def at(self, grid: Grid, beside: Array = None) -> Array:
        # Each line once, since a grid may repeat lines, or be a few from all over the frame.
        lines = [np.flatnonzero(np.bincount(line)) for line in grid]
        near = self.places
        for axis, line in enumerate(lines):
            near = near[np.isin(near[:, axis], line, kind="table")]
        zero = arrays.like(0, beside)
        xp = arrays.namespace(zero)
        mask = xp.tile(zero, (*map(len, lines), 1))
        mask[*map(np.searchsorted, lines, near.T)] = 1
        mask = arrays.gather(mask, *map(np.searchsorted, lines, grid))
        return xp.maximum(mask, Periodic(self.tile).at(grid, beside)) if self.tile.any() else mask

    def listed(self, shape: Shape) -> SiteMask:
        """The same mask on a frame of `shape`, with single places alone."""
        return SiteMask(_set_places(self, shape) if self.tile.any() else self.places)

    def single_places(self) -> Indices:
        """The places that the tile does not mark as well, each once."""
        return np.unique(self.places[_at_places(self.tile, self.places) == 0], axis=0)

    def moved(self, move: Move) -> SiteMask:
        """The mask of the new frame. A binned pixel is marked if its whole block was."""
        shares = move.tile(self.tile)
        if move.block is None or move.block == 1:
            return SiteMask(move.places(self.places), np.floor(shares))
        places, counts = np.unique(move.places(self.single_places()), axis=0, return_counts=True)
        whole = counts / move.block**2 + _at_places(shares, places) > 0.999
        return SiteMask(places[whole], (shares > 0.999).astype(np.float32))


def _set_places(mask: Field, shape: Shape) -> Indices:
    return np.argwhere(np.broadcast_to(mask.at(Region.whole(shape).grid)[..., 0], shape))


def _at_places(tile: Floats, places: Indices) -> Floats:
    rows, columns = (places % tile.shape[:2]).T
    return np.asarray(tile[rows, columns, 0])
