"""A quick picture of a large region, from the raw's reduced periods and each op's preview.

Colour, tone and geometry are the pipeline's own. Denoising and sharpening do not show.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, reduce
from math import ceil, prod, sqrt

import cv2
import numpy as np

from isp import arrays
from isp.engine.devices import cores, own_threads
from isp.engine.plan import Plan
from isp.grid.region import Grid, Region, Shape
from isp.model.frame import Frame
from isp.ops import Op, PointOp, Proxy
from isp.ops.geometry import Warp
from isp_stages.estimation.statistics import averaged
from isp_tuning.tune.display import Display
from isp_tuning.tune.places import needed

MOST_SAMPLES, MOST_PIXELS = 8_000_000, 800_000
BAND_SAMPLES = 150_000


class DraftRenderer:
    """Keeps the reduced raw, and the last few results of the stages on the mosaic."""

    def __init__(self, frame: Frame) -> None:
        self._pixels = frame.pixels
        self._reduced = lru_cache(6)(self._reduce)
        self._as_rgb = lru_cache(3)(self._through_mosaic_stages)

    def render(self, plans: Sequence[Plan], region: Region, size: Shape) -> np.ndarray:
        """Return a region of the last of `Planner.plans` as RGBA of `size`, rows and columns."""
        plan = plans[-1]
        early = next((each for each in plans if not each.meta.cfa), plan)
        held = needed(plan.ops, plan.source.shape, region)
        periods = prod(held.shape) / prod(_period(plan))
        most = min(MOST_PIXELS, MOST_SAMPLES / prod(_period(plan)), 2 * prod(size))
        factor = min(ceil(sqrt(periods / most)), *np.floor_divide(held.shape, _period(plan)))
        ops = [op for step in plan.steps[len(early.steps) :] for op in step.preview_ops]
        with own_threads():
            proxy = self._as_rgb(early, held, max(int(factor), 1))
            proxy = _previewed(proxy, ops, plan)
        return _resampled(proxy, region, size)

    def _reduce(self, period: Shape, factor: int) -> np.ndarray:
        """The raw, with each site of the period averaged over `factor` periods each way."""
        if factor == 1:
            return np.asarray(self._pixels)
        (height, width, channels), (down, across) = self._pixels.shape, period
        rows, columns = height // (down * factor), width // (across * factor)
        cut = self._pixels[: rows * down * factor, : columns * across * factor]
        lines = cut.reshape(rows, factor, down, -1).sum(1, dtype=np.float32)
        cells = lines.reshape(rows * down, columns, factor, across * channels)
        sums = sum(cells[:, :, index] for index in range(factor))
        return np.reshape(sums / np.float32(factor**2), (rows * down, -1, channels))

    def _through_mosaic_stages(self, plan: Plan, held: Region, factor: int) -> Proxy:
        """One pixel for each reduced period within `held`, placed at its centre."""
        period = _period(plan)
        reduced, lines, cut = self._reduced(period, factor), [], []
        for start, end, side, size in zip(held[:2], held[2:], period, reduced.shape):
            last = min(ceil(end / (side * factor)), size // side)
            first = min(start // (side * factor), last - 1)
            middles = np.arange(first, last) * factor + (factor - 1) // 2
            lines.append((middles[:, None] * side + np.arange(side)).ravel())
            cut.append(slice(first * side, last * side))
        ops: list[Op] = [op for step in plan.steps for op in step.preview_ops]

        def through(band: Proxy) -> Proxy:
            band = reduce(lambda proxy, op: op.preview(proxy), ops, band)
            return averaged(band, plan.meta.cfa) if plan.meta.cfa else band

        pixels, grid = _in_bands(Proxy(reduced[*cut], Grid(*lines)), through, period[0])
        shift = np.multiply(period, factor / 2 - (factor - 1) // 2) - 0.5
        shift = shift * plan.meta.shape / plan.source.shape
        return Proxy(pixels, Grid(*(line + int(each) for line, each in zip(grid, shift))))


def _period(plan: Plan) -> Shape:
    return plan.source.cfa.period if plan.source.cfa else (1, 1)


def _previewed(proxy: Proxy, ops: Sequence[Op], plan: Plan) -> Proxy:
    """The proxy after the ops, as RGBA. Each run of point ops is shared among the cores."""
    run: list[PointOp] = []

    def through(band: Proxy) -> Proxy:
        return reduce(lambda each, op: op.preview(each), run, band)

    for op in ops:
        if isinstance(op, PointOp):
            run.append(op)
        elif isinstance(op, Warp) or type(op).preview is not Op.preview:
            proxy = _in_bands(proxy, through) if run else proxy
            proxy = _warped(proxy, op) if isinstance(op, Warp) else op.preview(proxy)
            run.clear()
    # A `mosaic` stage may have sampled the proxy again, on a grid that is not the frame's.
    run.append(Display(plan.meta.replace(cfa=None)))
    return _in_bands(proxy, through)


def _in_bands(proxy: Proxy, work: Callable[[Proxy], Proxy], step: int = 1) -> Proxy:
    """Applies `work` to bands of whole `step`s of rows, which fit a core's cache."""
    rows, columns = proxy.grid
    height = max(BAND_SAMPLES // proxy.pixels[0].size // step, 1) * step

    def band(top: int) -> Proxy:
        part = slice(top, top + height)
        return work(Proxy(arrays.as_float(proxy.pixels[part]), Grid(rows[part], columns)))

    with ThreadPoolExecutor(cores()) as pool:
        bands = list(pool.map(band, range(0, len(rows), height)))
    grid = Grid(np.concatenate([each.grid.rows for each in bands]), bands[0].grid.columns)
    return Proxy(np.concatenate([each.pixels for each in bands]), grid)


def _warped(proxy: Proxy, warp: Warp) -> Proxy:
    """A warp's own preview leaves the pixels in place, which suits only statistics."""
    (height, width), green = proxy.pixels.shape[:2], warp.mappings[len(warp.mappings) // 2]
    scales = [_scale(line) for line in proxy.grid]
    # The mapping is smooth, so it is computed at the centres of 32 x 32 cells.
    y, x = (
        line[0] + ((np.arange(32) + 0.5) * len(line) / 32 - 0.5) / scale
        for line, scale in zip(proxy.grid, scales)
    )
    places = []
    for axis, (moved, own) in enumerate(zip(green(y[:, None], x), (y[:, None], x))):
        shift = cv2.resize(((moved - own) * scales[axis]).astype(np.float32), (width, height))
        places.append(shift + np.indices((height, width), np.float32, sparse=True)[axis])
    return Proxy(arrays.remap(proxy.pixels, places[0], places[1]), proxy.grid)


def _scale(line: np.ndarray) -> float:
    """The proxy's pixels for each of the frame's, along one axis."""
    return max(len(line) - 1, 1) / max(int(line[-1] - line[0]), 1)


def _resampled(proxy: Proxy, region: Region, size: Shape) -> np.ndarray:
    matrix = np.zeros((2, 3))
    for axis, line in enumerate(proxy.grid):
        step = region.shape[axis] / size[axis]
        first = region[axis] + step / 2 - 0.5
        matrix[1 - axis, [1 - axis, 2]] = np.multiply([step, first - line[0]], _scale(line))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(proxy.pixels, matrix, size[::-1], None, flags, cv2.BORDER_REPLICATE)
