"""Fills in missing samples of a mosaic from the samples around them."""

from functools import cache

import numpy as np

from isp import arrays, sparse
from isp.arrays import Array, Floats
from isp.grid.cfa import CFA
from isp.grid.fields import Field
from isp.grid.region import Grid, ring
from isp.ops import Neighbourhood
from isp_stages.demosaic import kriging

RADIUS = 4
_AROUND = ring(RADIUS).T


class Fill(Neighbourhood):
    """Estimates a mosaic's samples where the field `missing` is 1.

    It starts from samples of the same colour, and goes on with a least-squares filter over all
    three. That filter runs twice, since a sample may have missing neighbours.
    """

    margin = 3 * RADIUS

    def __init__(self, cfa: CFA, missing: Field) -> None:
        self.cfa, self.missing, self.step = cfa, missing, cfa.period
        self._weights = _weights(cfa)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        xp, (down, across) = arrays.namespace(pixels), arrays.indices_like(_AROUND, pixels)
        missing = xp.broadcast_to(self.missing.at(grid, pixels) > 0, pixels.shape[-3:])[..., 0]
        inside = missing[RADIUS:-RADIUS, RADIUS:-RADIUS]
        lines = xp.unravel_index(sparse.places(inside), inside.shape)
        y, x = (line + RADIUS for line in lines)
        site = (y - self.margin) % self.step[0], (x - self.margin) % self.step[1]
        rough, fine = (arrays.like(weights, pixels)[site] for weights in self._weights)
        rows, columns = y[:, None] + down, x[:, None] + across
        rough = rough * ~missing[rows, columns] + 1e-30
        filled = pixels + 0
        for weights in rough / rough.sum(1)[:, None], fine, fine:
            filled[..., y, x, 0] = (filled[..., rows, columns, 0] * weights).sum(-1)
        return filled


@cache
def _weights(cfa: CFA) -> tuple[Floats, Floats]:
    """The same-colour and the least-squares weights, each (tile rows, tile columns, neighbours)."""
    rough, fine = [], []
    for y, x in np.ndindex(cfa.period):
        window = kriging.samples(cfa, *(range(i - RADIUS, i + RADIUS + 1) for i in (y, x)))
        middle = len(window) // 2
        centre, around = window[[middle]], np.delete(window, middle, 0)
        rough.append(np.where(around[:, 2] == centre[0, 2], 1, 1e-9) / (_AROUND**2).sum(0) ** 2)
        fine.append(kriging.solve(around, centre)[0])
    return np.reshape(rough, (*cfa.period, -1)), np.reshape(fine, (*cfa.period, -1))
