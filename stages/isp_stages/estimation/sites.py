"""Measures how each site of the CFA's tile responds, beside the other sites of its colour."""

from math import lcm
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from isp import arrays
from isp.arrays import Floats, Indices
from isp.engine.lattice import Lattice
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Region, Shape
from isp.model.metadata import Metadata

# Shares of white. Below the first an error of the black level outweighs one of gain.
DARKEST, BRIGHTEST = 0.004, 0.9
# No photosite's response is known better than this from one square, however smooth the scene.
FLOOR = 0.001


class Responses(NamedTuple):
    """What the squares of a lattice show. Sites count row by row through the tile."""

    excess: Floats
    """The share by which a site exceeds the mean of its colour, shaped (squares, sites)."""
    weights: Floats
    """The reciprocal of the variance of `excess`, in its shape. 0 where nothing is known."""
    colours: Floats
    """Each colour over the site's own, shaped (squares, sites, 3)."""
    places: Floats
    """Each square's distance down and across from the frame's centre, with the corners at 1."""


_known = WeakKeyDictionary[Lattice, Responses | None]()


def responses(lattice: Lattice | None, meta: Metadata) -> Responses | None:
    """Measure the sites in the smooth parts of each square. None if the frame is too small."""
    if lattice is None or meta.cfa is None:
        return None
    if lattice not in _known:
        _known[lattice] = _measured(lattice, meta, meta.cfa)
    return _known[lattice]


def from_centre(lines: Floats | Indices, axis: int, shape: Shape) -> Floats:
    """Rows (axis 0) or columns (1) as distances from the frame's centre, with its corners at 1."""
    return np.asarray((lines - (shape[axis] - 1) / 2) / (np.hypot(*shape) / 2))


def crossed(y: Floats, x: Floats) -> Floats:
    """The places at which lines cross, shaped (rows, columns, 2)."""
    return np.stack(np.meshgrid(y, x, indexing="ij"), -1)


def nodes(shape: Shape, count: int) -> Floats:
    """The places of a grid from edge to edge, as `from_centre` counts them."""
    return crossed(*np.outer(np.divide(shape, np.hypot(*shape)), np.linspace(-1, 1, count)))


def polynomials(places: Floats, degree: int) -> Floats:
    """The terms of a polynomial at places shaped (..., 2), lowest degree first."""
    y, x = places[..., 0], places[..., 1]
    return np.stack([y**i * x ** (n - i) for n in range(degree + 1) for i in range(n + 1)], -1)


def smooth_fit(values: Floats, weights: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """Fit `terms`, (squares, terms), to each site of `values`, (..., squares, sites).

    Returns the coefficients, (..., terms, sites), and their covariance, (sites, terms, terms).
    """
    weighted = weights.T[:, None] * terms.T
    # A weak prior of zero holds the field where no square says anything.
    covariance = np.linalg.inv(weighted @ terms + 100 * np.eye(terms.shape[1]))
    return np.einsum("stq,...qs->...ts", covariance @ weighted, values), covariance


def tempered(weights: Floats, residuals: Floats, usual: float = 1) -> Floats:
    """The weights, lowered for each square whose residuals exceed what they lead one to expect."""
    misfit = (weights * residuals**2).sum(1) / (weights > 0).sum(1).clip(1)
    return np.asarray(weights / np.maximum(misfit / usual, 1)[:, None])


def _measured(lattice: Lattice, meta: Metadata, cfa: CFA) -> Responses | None:
    # Bayer's tile alone holds too few samples to judge its smoothness by.
    cell = lcm(*cfa.period, 4) if cfa.block == 1 else None
    height, width = (cell, cell) if cell else cfa.period
    rows, columns = lattice.side[0] // height, lattice.side[1] // width
    if min(rows, columns) < 5:
        return None
    tile = Region.whole((height, width)).grid
    squares = lattice.squares[..., : rows * height, : columns * width]
    cells = squares.reshape(-1, rows, height, columns, width).swapaxes(2, 3)
    cells = cells.reshape(-1, rows, columns, height * width)
    good = 1 - tile.repeat(meta.sensor.bad_sites(meta.shape).tile).reshape(-1, 1)
    masks = tile.repeat(cfa.masks).reshape(-1, 3) * good
    shares = masks / masks.sum(0).clip(1)
    means = _times(cells, shares)
    # The scene's own slope across a cell is no difference between its photosites.
    places = np.indices((height, width), np.float32).reshape(2, -1).T / np.float32([height, width])
    down, across = ((line[:, None] - line @ shares) * masks / 2 for line in places.T)
    level = means[:, 1:-1, 1:-1]
    slopes = means[:, 2:, 1:-1] - means[:, :-2, 1:-1], means[:, 1:-1, 2:] - means[:, 1:-1, :-2]
    excess = cells[:, 1:-1, 1:-1] - _times(
        np.concatenate([level, *slopes], -1), np.hstack([masks, down, across]).T
    )
    roughness = _roughness(excess, masks / np.maximum(masks.sum(0) - 1, 1), level)
    centres = [
        line.reshape(-1, side)[:, side // 2] for line, side in zip(lattice.grid, lattice.side)
    ]
    clip = _clip_levels(meta, centres)
    lit = (level > DARKEST * clip) & (level < BRIGHTEST * clip)
    pull = (level * lit / roughness).reshape(len(level), -1, 3).mT
    moments = pull @ level.reshape(len(level), -1, 3)
    own = np.diagonal(moments, 0, 1, 2) + 1e-9
    found = pull @ excess.reshape(len(level), -1, height * width) / own[..., None]
    # From the sites of a cell to those of the tile.
    fold = np.eye(cfa.tile.size)[tile.repeat(np.arange(cfa.tile.size).reshape(cfa.period)).ravel()]
    count, colour = good[:, 0] @ fold, cfa.tile.ravel()
    # Where a colour has a single site, it differs from nothing.
    telling = (count > 0) & (np.bincount(colour)[colour] > 1) & (own[:, colour] > 1)
    y, x = (from_centre(line, axis, meta.shape) for axis, line in enumerate(centres))
    return Responses(
        (found * masks.T).sum(1) @ fold / count.clip(1),
        telling / (1 / (own[:, colour] * count.clip(1)) + FLOOR**2),
        (moments / own[..., None])[:, colour].astype(float),
        crossed(y, x).reshape(-1, 2),
    )


def _roughness(excess: Floats, shares: Floats, level: Floats) -> Floats:
    """The variance of each colour's samples in each cell, without what all cells have in common."""
    down, across = (_times(np.diff(excess, axis=axis) ** 2, shares / 8) for axis in (1, 2))
    down = np.concatenate([down[:, :1], down, down[:, -1:]], 1)
    across = np.concatenate([across[:, :, :1], across, across[:, :, -1:]], 2)
    variance = down[:, 1:] + down[:, :-1] + across[:, :, 1:] + across[:, :, :-1]
    # Green has the most samples, so it steadies the other two.
    variance = _times(variance, np.float32([[0.7, 0, 0], [0.15, 1, 0.15], [0, 0, 0.7]]))
    return np.asarray(variance + (2 * FLOOR * level) ** 2 + 1e-12)


def _clip_levels(meta: Metadata, centres: list[Indices]) -> Floats:
    """Where white lies for each colour of each square, shaped (squares, 1, 1, 3)."""
    gain = meta.as_rgb().gain.at(Grid(*centres))
    return np.broadcast_to(gain, (len(centres[0]), len(centres[1]), 3)).reshape(-1, 1, 1, 3)


def _times(values: Floats, matrix: Floats) -> Floats:
    """`values @ matrix` as one product, where NumPy would make one for each row of cells."""
    flat = values.reshape(-1, len(matrix)) @ arrays.like(matrix, values)
    return np.asarray(flat.reshape(*values.shape[:-1], -1))
