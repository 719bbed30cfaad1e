"""Linear minimum mean square error (LMMSE) demosaicking, for any CFA."""

from math import isqrt, lcm

from isp import arrays
from isp.arrays import Array, Floats
from isp.errors import UnavailableError
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.ops import Neighbourhood, Op
from isp_stages.demosaic import kriging
from isp_stages.demosaic.job import Job


def lmmse(job: Job) -> list[Op]:
    """Applies a least-squares filter for each site of the CFA: the best linear estimate."""
    return [least_squares(job.cfa)]


def least_squares(cfa: CFA) -> CellFilter:
    """The op that turns a mosaic of this CFA into RGB, with the least error on photographs."""
    # Cells of 2x2 would spend longer on gathering their windows than on filtering them.
    cell = lcm(*cfa.period, 4 if cfa.block == 1 else 1)
    if cell > 24:
        raise UnavailableError(f"the tile of {cfa} is too far from square for lmmse")
    # Around large blocks, the outermost ring is worth less than 0.01 dB.
    margin = kriging.margin_for(cfa) - ((cfa.block or 0) > 2)
    # So few components cost about 0.05 dB, and take from a half to a fifth of the time.
    return ColourFilter(cfa, cell, *kriging.colour_filters(cfa, cell, margin, 1e-3, 4))


class CellFilter(Neighbourhood):
    """A linear filter from the square window around each cell of a mosaic to the cell's pixels.

    A cell is `cell` pixels a side, and whole periods. The matrices are applied in turn, from
    (window side x window side) values to (`cell` x `cell` x channels).
    """

    def __init__(self, cfa: CFA, cell: int, *matrices: Floats) -> None:
        self.cfa, self.matrices, self.side = cfa, matrices, isqrt(len(matrices[0]))
        self.step, self.margin = (cell, cell), (self.side - cell) // 2

    def filter(self, pixels: Array, grid: Grid) -> Array:
        cells = arrays.windows(pixels, self.side, self.step[0])
        for matrix in self.matrices:
            cells = cells @ arrays.like(matrix, pixels)
        return arrays.from_cells(cells, self.step[0])


class ColourFilter(CellFilter):
    """A `CellFilter` to RGB, whose matrices give each colour's difference from the sample."""

    def filter(self, pixels: Array, grid: Grid) -> Array:
        rgb, inside = super().filter(pixels, grid), slice(self.margin, -self.margin)
        rgb += arrays.spread(pixels[..., inside, inside, :])
        return rgb
