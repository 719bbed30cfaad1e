"""One least-squares filter for each position of the tile. It works for any CFA."""

from math import lcm

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isp import arrays
from isp.arrays import Array, Floats
from isp.cfa import CFA
from isp.errors import UnavailableError
from isp.ops import Neighbourhood, Op
from isp.region import Grid
from isp_stages.demosaic import kriging
from isp_stages.demosaic.job import Job


def lmmse(job: Job) -> list[Op]:
    """The best linear estimate for photographs."""
    return [least_squares(job.cfa)]


def least_squares(cfa: CFA) -> "CellFilter":
    # Cells of 2x2 would spend longer on gathering their windows than on filtering them.
    cell = lcm(*cfa.period, 4 if cfa.block == 1 else 1)
    if cell > 24:
        raise UnavailableError(f"the tile of {cfa} is too far from square for lmmse")
    return CellFilter(cfa, kriging.cell_filters(cfa, cell, kriging.margin_for(cfa)))


class CellFilter(Neighbourhood):
    """Filters shaped (row in the cell, column in it, channel, window row, window column)."""

    def __init__(self, cfa: CFA, filters: Floats) -> None:
        self.cfa, self.filters = cfa, filters
        self.step, self.margin = (len(filters),) * 2, (filters.shape[-1] - len(filters)) // 2

    def filter(self, pixels: Array, grid: Grid) -> Array:
        cell, side = self.step[0], self.filters.shape[-1]
        if isinstance(pixels, np.ndarray):
            windows = sliding_window_view(pixels[..., 0], (side, side))[::cell, ::cell]
        else:
            windows = pixels[..., 0].unfold(-2, side, cell).unfold(-2, side, cell)
        *batch, rows, columns = windows.shape[:-2]
        filters = arrays.like(self.filters, pixels).reshape(-1, side * side).T
        cells = (windows.reshape(-1, side * side) @ filters).reshape(
            *batch, rows, columns, cell, -1
        )
        return cells.swapaxes(-3, -2).reshape(*batch, rows * cell, columns * cell, -1)
