"""Directional interpolation of colour differences, for Bayer in blocks of any size.

On Bayer it follows the gradient-based threshold-free method of Pekkucuksen and Altunbasak (2010).
A row or column holds green and one other colour, which alternate block by block. Multiplying by
that square wave and smoothing over its period gives their difference along the line.
"""

import numpy as np

from isp import arrays
from isp.arrays import Array
from isp.grid.cfa import BLOCKS, CFA
from isp.grid.region import Grid
from isp.ops import Neighbourhood, Op
from isp_stages.demosaic.bilinear import masked_mean
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.method import Method


class Directional(Method):
    """Interpolates colour differences along edges, not across them."""

    cfas = tuple(BLOCKS)

    def ops(self, job: Job) -> list[Op]:
        return [DirectionalFilter(job.cfa)]


class DirectionalFilter(Neighbourhood):
    """Turns a mosaic of Bayer in blocks into RGB: green first, then red and blue against it."""

    def __init__(self, cfa: CFA) -> None:
        assert cfa.block
        self.cfa, self.masks, self.block = cfa, cfa.masks, cfa.block
        # How far along a line each side is judged, and how far across it.
        self.reach, self.width = min(3 * cfa.block - 1, 10), min(cfa.block, 3)
        self.margin = 3 * cfa.block + 3 + self.reach

    def filter(self, pixels: Array, grid: Grid) -> Array:
        red, green, blue = arrays.channels(grid.repeat(arrays.like(self.masks, pixels)))
        full_green = pixels + (1 - green) * self._green_excess(pixels * (2 * green - 1))
        excess = pixels - full_green
        planes = [full_green + self._spread(excess * mask, mask) for mask in (red, blue)]
        return arrays.merge([planes[0], full_green, planes[1]])

    def _green_excess(self, signed: Array) -> Array:
        """Green less the site's own colour, from four sides, each trusted by its smoothness."""
        box = np.ones(2 * self.block) / (2 * self.block)
        along = 2 * (np.convolve(np.ones(4) / 4, box) if self.block == 1 else np.convolve(box, box))
        side = np.r_[np.zeros(self.reach), np.ones(self.reach + 1)] / (self.reach + 1)
        total = weights = 0
        for line in (1, -1), (-1, 1):
            difference = arrays.correlate(signed, along.reshape(line))
            change = abs(arrays.correlate(difference, np.reshape([-1, 0, 1], line)))
            change = arrays.correlate(change, np.ones(2 * self.width + 1).reshape(line).T)
            for taps in side.reshape(line), side[::-1].reshape(line):
                weight = 1 / (arrays.correlate(change, taps) + 1e-4) ** 2
                total = total + weight * arrays.correlate(difference, taps)
                weights = weights + weight
        return total / weights

    def _spread(self, excess: Array, mask: Array) -> Array:
        """A colour difference, known at the sites of that colour, everywhere."""
        reach = np.arange(-self.block - 1, self.block + 2)
        taps = np.exp(-abs(reach) * 2 / self.block)
        if self.block == 1:
            taps = np.array([-1, 0, 9, 16, 9, 0, -1], float)
        return excess + (1 - mask) * masked_mean(excess, mask, taps)
