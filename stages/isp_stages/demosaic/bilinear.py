"""Bilinear demosaicking: the reference that every other method should beat."""

import numpy as np

from isp import arrays
from isp.arrays import Array
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.ops import Neighbourhood, Op
from isp_stages.demosaic.job import Job


def bilinear(job: Job) -> list[Op]:
    """Interpolates each colour from its own samples alone: a baseline for the other methods."""
    return [Bilinear(job.cfa)]


class Bilinear(Neighbourhood):
    """Turns a mosaic into RGB by a tent filter over the samples of each colour."""

    def __init__(self, cfa: CFA) -> None:
        self.cfa, self.masks = cfa, cfa.masks
        self.margin = cfa.block or max(cfa.period) - 1
        self.tent = self.margin + 1 - abs(np.arange(-self.margin, self.margin + 1))

    def filter(self, pixels: Array, grid: Grid) -> Array:
        masks = grid.repeat(arrays.like(self.masks, pixels))
        measured = arrays.spread(pixels) * masks
        return measured + (1 - masks) * masked_mean(measured, masks, self.tent)


def masked_mean(values: Array, mask: Array, taps: np.ndarray) -> Array:
    """The local mean, weighted by `taps`, of `values` where `mask` is 1. They are 0 elsewhere."""
    return arrays.blur(values, taps) / arrays.at_least(arrays.blur(mask, taps), 1e-12)
