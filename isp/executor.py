"""Pulls tiles from the source through the ops, on every core."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from math import prod
from threading import Lock

import numpy as np
from threadpoolctl import threadpool_limits

from isp import arrays
from isp.arrays import Array, Indices
from isp.borders import mirrored
from isp.ops import Op, PointOp
from isp.region import Grid, Region, Shape

# Point ops run on strips small enough for their scratch arrays to stay in the processor's cache.
STRIP_PIXELS = 32_768
# A multiple of every named CFA's period, so that all inner tiles are alike.
TILE_STEP = 24


def cores() -> int:
    """How many cores this process may use."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


class Executor:
    """Runs ops over pixels. Tiling changes nothing in the result."""

    def __init__(self, pixels: Array, ops: Sequence[Op]) -> None:
        self.pixels, self.ops = pixels, ops
        first: Shape = (pixels.shape[-3], pixels.shape[-2])
        self.shapes = list(accumulate(ops, lambda shape, op: op.shape(shape), initial=first))

    def read(self, region: Region) -> Array:
        """One region of the result, in one piece."""
        return self._output(len(self.ops), region)

    def render(
        self, region: Region | None = None, tile: int | None = None, threads: int | None = None
    ) -> Array:
        """One region of the result, by default all of it. Tensors are not tiled."""
        region = region or Region.whole(self.shapes[-1])
        tiles = list(region.tiles(self._tile_shape(region.shape, tile)))
        if len(tiles) == 1 or not isinstance(self.pixels, np.ndarray):
            return self.read(region)
        result: list[Array] = []
        allocating = Lock()

        def fill(part: Region) -> None:
            pixels = self.read(part)
            with allocating:  # only a first tile tells the result's type
                if not result:
                    result.append(np.empty((*region.shape, pixels.shape[-1]), pixels.dtype))
            part.cut(result[0], region)[:] = pixels

        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads or cores()) as pool:
            try:
                list(pool.map(fill, tiles))
            finally:
                pool.shutdown(cancel_futures=True)
        return result[0]

    def _tile_shape(self, shape: Shape, tile: int | None) -> Shape:
        if tile:
            return tile, tile
        margin = sum(op.margin for op in self.ops)
        side = int(np.clip(14 * margin, 384, 864) / prod(op.reduction for op in self.ops)) + 1
        height, width = (-(-size // -(-size // side)) for size in shape)
        return height + -height % TILE_STEP, width + -width % TILE_STEP

    def _output(self, count: int, region: Region) -> Array:
        """`region`, which lies inside the frame, after the first `count` ops."""
        run: list[PointOp] = []
        while count and isinstance(op := self.ops[count - 1], PointOp):
            run.insert(0, op)
            count -= 1
        if not count:
            return _map(run, region.cut(self.pixels), region)
        op = self.ops[count - 1]
        pixels, grid = self._padded(
            count - 1, op.source(region), op.cfa.tile if op.cfa else op.sites
        )
        return _map(run, op.apply(pixels, grid, region), region)

    def _padded(self, count: int, region: Region, sites: Indices | None) -> tuple[Array, Grid]:
        grid = rows, columns = mirrored(region, self.shapes[count], sites)
        top, left = int(rows.min()), int(columns.min())
        inside = Region(top, left, int(rows.max()) + 1, int(columns.max()) + 1)
        pixels = arrays.as_float(self._output(count, inside))
        if inside != region:
            pixels = arrays.gather(pixels, rows - top, columns - left)
        return pixels, grid


def _map(ops: Sequence[PointOp], pixels: Array, region: Region) -> Array:
    def through(part: Region) -> Array:
        values, grid = arrays.as_float(part.cut(pixels, region)), part.grid
        for op in ops:
            values = op.map(values, grid)
        return values

    if not ops:
        return pixels
    if not isinstance(pixels, np.ndarray):
        return through(region)
    width = region.shape[1]
    result = None
    for strip in region.tiles((max(STRIP_PIXELS // width, 1), width)):
        values = through(strip)
        if result is None:
            result = np.empty((*region.shape, values.shape[-1]), values.dtype)
        strip.cut(result, region)[:] = values
    return result
