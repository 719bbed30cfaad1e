"""Pulls tiles from the source through the ops, on every core or on a device."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from math import prod
from threading import Lock
from typing import Any

import numpy as np

from isp import arrays
from isp.arrays import Array, Indices
from isp.engine.devices import cores, own_threads
from isp.grid.borders import mirrored
from isp.grid.region import Grid, Region, Shape
from isp.ops import Op, PointOp

# A multiple of every named CFA's period, so that all inner tiles are alike.
TILE_STEP = 24
SMALLEST_TILE, LARGEST_TILE, DEVICE_TILE = 504, 672, 3072
# One thread prepares a tile while the device computes the other's.
DEVICE_THREADS = 2


class Executor:
    """Runs ops over pixels. Tiling changes nothing in the result.

    With a torch `device`, each tile of an array is uploaded, computed there, and downloaded.
    """

    def __init__(
        self, pixels: Array, ops: Sequence[Op], device: Any = None, threads: int | None = None
    ) -> None:
        """Runs at once, on `threads`, all ops up to the last one that needs the whole frame."""
        if untiled := [index for index, op in enumerate(ops) if op.whole_frame]:
            op, before = ops[untiled[-1]], Executor(pixels, ops[: untiled[-1]], device, threads)
            pixels, ops = before._through(op, threads), ops[untiled[-1] + 1 :]
        self.pixels, self.ops = pixels, ops
        self.device = device if isinstance(pixels, np.ndarray) else None
        first: Shape = (pixels.shape[-3], pixels.shape[-2])
        self.shapes = list(accumulate(ops, lambda shape, op: op.shape(shape), initial=first))

    def read(self, region: Region) -> Array:
        """One region of the result, in one piece."""
        pixels = self._output(len(self.ops), region)
        return arrays.to_numpy(pixels) if self.device else pixels

    def render(self, tile: int | None = None, threads: int | None = None) -> Array:
        """The whole result. Tensors are not tiled."""
        whole, size = Region.whole(self.shapes[-1]), self._tile_shape(tile)
        if next(whole.tiles(size)) == whole or not isinstance(self.pixels, np.ndarray):
            return self.read(whole)
        (result,) = self._assembled([whole], size, threads)
        return result

    def bands(self, threads: int | None = None) -> Iterator[np.ndarray]:
        """The result from the top down, while the rest is computed.

        Each band but the last has a multiple of `TILE_STEP` rows.
        """
        whole, size = Region.whole(self.shapes[-1]), self._tile_shape(None)
        return self._assembled(whole.tiles((size[0], whole.right)), size, threads)

    def _assembled(
        self, regions: Iterable[Region], size: Shape, threads: int | None
    ) -> Iterator[np.ndarray]:
        threads = threads or (DEVICE_THREADS if self.device else cores())
        pool, waiting = ThreadPoolExecutor(threads), deque[_Canvas]()
        with own_threads():
            try:
                for region in regions:
                    waiting.append(_Canvas(self, region, size, pool))
                    # Far enough ahead to keep each thread busy, and no further.
                    if sum(len(canvas.tiles) for canvas in list(waiting)[1:]) > 2 * threads:
                        yield waiting.popleft().finished()
                while waiting:
                    yield waiting.popleft().finished()
            finally:
                pool.shutdown(cancel_futures=True)

    def _tile_shape(self, tile: int | None) -> Shape:
        if tile:
            return tile, tile
        margin = max((op.margin for op in self.ops), default=0)
        side = DEVICE_TILE if self.device else np.clip(20 * margin, SMALLEST_TILE, LARGEST_TILE)
        side = int(side / prod(op.reduction for op in self.ops)) + 1
        height, width = (-(-size // -(-size // side)) for size in self.shapes[-1])
        return height + -height % TILE_STEP, width + -width % TILE_STEP

    def _output(self, count: int, region: Region) -> Array:
        """`region`, which lies inside the frame, after the first `count` ops."""
        run: list[PointOp] = []
        while count and isinstance(op := self.ops[count - 1], PointOp):
            run.insert(0, op)
            count -= 1
        if not count:
            pixels = region.cut(self.pixels)
            return _map(run, arrays.upload(pixels, self.device) if self.device else pixels, region)
        return _map(run, self._applied(self.ops[count - 1], count - 1, region), region)

    def _through(self, op: Op, threads: int | None) -> Array:
        """What `op` makes of the whole result, in one piece."""
        rendered = Executor(self.render(threads=threads), [])
        return rendered._applied(op, 0, Region.whole(op.shape(self.shapes[-1])))

    def _applied(self, op: Op, count: int, region: Region) -> Array:
        """`region` of what `op` makes of the frame after the first `count` ops."""
        sites = op.cfa.tile if op.cfa else op.sites
        return op.apply(*self._padded(count, op.source(region), sites), region)

    def _padded(self, count: int, region: Region, sites: Indices | None) -> tuple[Array, Grid]:
        grid = rows, columns = mirrored(region, self.shapes[count], sites)
        top, left = int(rows.min()), int(columns.min())
        inside = Region(top, left, int(rows.max()) + 1, int(columns.max()) + 1)
        pixels = arrays.as_float(self._output(count, inside))
        if inside != region:
            pixels = arrays.gather(pixels, rows - top, columns - left)
        return pixels, grid


class _Canvas:
    """A region of the result, which a pool fills tile by tile."""

    def __init__(
        self, executor: Executor, region: Region, size: Shape, pool: ThreadPoolExecutor
    ) -> None:
        self.region, self._allocating = region, Lock()
        self._pixels: Array = None
        self.tiles: list[Future[None]] = [
            pool.submit(self._fill, executor, part) for part in region.tiles(size)
        ]

    def finished(self) -> Array:
        for tile in self.tiles:
            tile.result()
        return self._pixels

    def _fill(self, executor: Executor, part: Region) -> None:
        pixels = executor.read(part)
        with self._allocating:  # only a first tile tells the result's type
            if self._pixels is None:
                self._pixels = np.empty((*self.region.shape, pixels.shape[-1]), pixels.dtype)
        part.cut(self._pixels, self.region)[:] = pixels


def _map(ops: Sequence[PointOp], pixels: Array, region: Region) -> Array:
    grid = region.grid
    for op in ops:
        pixels = op.map(arrays.as_float(pixels), grid)
    return pixels
