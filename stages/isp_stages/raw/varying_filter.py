"""A linear filter from a mosaic to a mosaic, whose weights change across the frame."""

from itertools import pairwise
from math import isqrt, lcm

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats, Indices
from isp.errors import UnavailableError
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Shape
from isp.model.metadata import Metadata
from isp.ops import Neighbourhood, Op
from isp_stages.demosaic.fill import Fill

LARGEST_CELL = 16
# The weights change in this many steps along the frame's longer side.
STEPS = 32
# The share of the weights' energy that may be dropped.
NEGLIGIBLE = 1e-4


class VaryingFilter(Neighbourhood):
    """Adds to each cell of a mosaic a linear function of the square window around it.

    `nodes` is shaped (node rows, node columns, window side x window side, cell x cell). The nodes
    span a frame of `shape` from edge to edge, and the weights between them are interpolated.
    """

    def __init__(self, cfa: CFA, shape: Shape, nodes: Floats) -> None:
        self.cfa, self.size = cfa, shape
        self.side, cell = map(isqrt, nodes.shape[2:])
        self.step, self.margin = (cell, cell), (self.side - cell) // 2
        # A few patterns hold nearly all that is added, so only their strengths are computed.
        weights = nodes.reshape(-1, cell * cell).astype(np.float32)
        energies, patterns = np.linalg.eigh(weights.T @ weights)
        self.patterns = patterns[:, energies.cumsum() >= NEGLIGIBLE * energies.sum()].T.copy()
        self.nodes = (weights @ self.patterns.T).reshape(*nodes.shape[:3], -1)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        xp, cell, inside = arrays.namespace(pixels), self.step[0], slice(self.margin, -self.margin)
        (rows, down), (columns, across) = (
            self._runs(line[inside][::cell], axis) for axis, line in enumerate(grid)
        )
        windows, bands = arrays.windows(pixels, self.side, cell), []
        for band, filters in zip(rows, arrays.like(self._blended(down, across), pixels)):
            parts = [windows[..., band, run, :] @ each for run, each in zip(columns, filters)]
            bands.append(xp.concatenate(parts, axis=-2))
        cells = xp.concatenate(bands, axis=-3) @ arrays.like(self.patterns, pixels)
        result = arrays.from_cells(cells, cell)
        result += pixels[..., inside, inside, :]
        return result

    def _blended(self, down: Floats, across: Floats) -> Floats:
        """The weights where runs cross, from the few nodes that have a part in them."""
        rows, columns = (np.flatnonzero(shares.any(0)) for shares in (down, across))
        nodes = self.nodes[rows[:, None], columns]
        lines = down[:, rows] @ nodes.reshape(len(rows), -1)
        weights = across[:, columns] @ lines.reshape(len(down), len(columns), -1)
        return np.asarray(weights.reshape(len(down), len(across), *nodes.shape[2:]))

    def _runs(self, lines: Indices, axis: int) -> tuple[list[slice], Floats]:
        """The runs of cells that share their weights, and each node's part in those."""
        length, count = max(self.size) / STEPS, self.nodes.shape[axis]
        steps = (lines + self.step[0] / 2) // length
        starts = np.flatnonzero(np.diff(steps, prepend=-1))
        places = ((steps[starts] + 0.5) * length / self.size[axis]).clip(0, 1) * (count - 1)
        shares = (1 - abs(places[:, None] - np.arange(count))).clip(0).astype(np.float32)
        return [slice(*ends) for ends in pairwise([*starts, len(lines)])], shares


def cell_side(cfa: CFA) -> int:
    """The side of the square of whole periods that one set of weights makes."""
    if not has_cell(cfa):
        raise UnavailableError(f"the tile of {cfa} is too far from square for this correction")
    return lcm(*cfa.period, 4 if max(cfa.period) < 3 else 1)


def has_cell(cfa: CFA) -> bool:
    return lcm(*cfa.period) <= LARGEST_CELL


def filling(meta: Metadata) -> list[Op]:
    """The op, if one is needed, that keeps a filter from spreading what missing samples hold."""
    missing = meta.sensor.missing
    return [Fill(meta.cfa, missing)] if meta.cfa and missing else []


def rough_balance(meta: Metadata) -> Floats:
    """Gains that make the colours about equal, as the least-squares filters expect them."""
    neutral = meta.capture.neutral
    if meta.encoding.balance is not None or neutral is None:
        return np.ones(3)
    return np.asarray(neutral.max() / neutral)
