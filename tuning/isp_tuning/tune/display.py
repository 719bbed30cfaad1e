"""Pixels of any domain as 8-bit sRGB for a browser's canvas."""

import cv2
import numpy as np

from isp import arrays
from isp.arrays import Array
from isp.grid.fields import Periodic
from isp.grid.region import Grid
from isp.model.metadata import Domain, Encoding, Metadata
from isp.ops import PointOp


class Display(PointOp):
    """Gives RGBA, shaped (rows, columns, 4). A mosaic's samples have their filters' colours."""

    def __init__(self, meta: Metadata) -> None:
        self.meta, self.ops = meta, meta.encoding.ops_to(Encoding(transfer="srgb"))

    def map(self, pixels: Array, grid: Grid) -> Array:
        if self.meta.domain is Domain.CODES:
            levels = self.meta.sensor.levels
            pixels = (pixels - float(levels.black.mean())) / float(levels.span.mean())
        if pixels.shape[-1] == 1:
            pixels = arrays.spread(np.ascontiguousarray(pixels))
            if self.meta.cfa:
                pixels = pixels * Periodic(self.meta.cfa.masks).at(grid)
        for op in self.ops:
            assert isinstance(op, PointOp)
            pixels = op.map(pixels, grid)
        return cv2.cvtColor(arrays.quantise(pixels, 255, 8), cv2.COLOR_RGB2RGBA)
