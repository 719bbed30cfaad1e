"""A frame with the ops that are to run on it: what stages measure, and what sinks pull from."""

from collections.abc import Iterator
from copy import copy
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from isp import arrays
from isp.arrays import Array, to_numpy
from isp.engine.executor import Executor
from isp.engine.lattice import COUNT, Lattice
from isp.grid.region import Box, Grid, Region
from isp.model.frame import Frame, Record
from isp.model.metadata import Metadata
from isp.ops import Op, Proxy
from isp.ops.geometry import Window


class Step(NamedTuple):
    """A resolved `Stage`, its ops, the metadata after them, and the time that resolving took."""

    stage: Any
    ops: list[Op]
    meta: Metadata
    seconds: float
    preview_ops: list[Op]
    """The ops whose previews stand for `ops` on a proxy."""


class Plan:
    """`pixels` is None in a reverse run, where there is nothing to measure."""

    def __init__(
        self, pixels: Array | None, meta: Metadata, device: Any = None, threads: int | None = None
    ) -> None:
        self.pixels, self.meta = pixels, meta
        self.device, self.threads = device, threads
        self.source = meta
        self.ops: list[Op] = []
        self.steps: list[Step] = []
        self.notices = list(meta.notices)
        self.seconds: dict[str, float] = {}
        self._proxy: Proxy | None = None
        self._unpreviewed: list[Op] = []
        self._lattice: Lattice | None = None

    def add(self, step: Step) -> None:
        """Appends a resolved stage's ops, and takes on the metadata after them."""
        self._unpreviewed += step.preview_ops
        self.ops += step.ops
        self.meta = step.meta
        self.steps.append(step)

    def first(self, count: int) -> Plan:
        """A new plan of only the first `count` stages, with none of their notices."""
        plan = Plan(self.pixels, self.source, self.device, self.threads)
        for step in self.steps[:count]:
            plan.add(step)
        return plan

    def copy(self) -> Plan:
        """A plan that can go on with other stages, and shares all that was measured so far."""
        plan = copy(self)
        vars(plan).update(
            {k: v.copy() for k, v in vars(self).items() if isinstance(v, list | dict)}
        )
        return plan

    def keep(self, box: Box) -> None:
        """Narrows the result to a box. What the stages measured, they measured on the whole."""
        kept = Region.whole(self.meta.shape).part(box)
        self.ops.append(Window(kept))
        self._unpreviewed.append(Window(kept))
        self.meta = self.meta.cropped(kept)

    def notice(self, text: str) -> None:
        """Tells the user of something assumed, skipped or replaced."""
        self.notices.append(text)

    def proxy(self) -> Proxy | None:
        """A small stand-in for the frame so far, for statistics of colour and brightness."""
        if self.pixels is None:
            return None
        if self._proxy is None:
            period = self.source.cfa.period if self.source.cfa else (1, 1)
            grid = Grid(*map(_spread, self.source.shape, period))
            self._proxy = Proxy(arrays.as_float(to_numpy(arrays.gather(self.pixels, *grid))), grid)
            if self._proxy.pixels.ndim > 3:
                self._proxy = Proxy(self._proxy.pixels[0], grid)
        while self._unpreviewed:
            self._proxy = self._unpreviewed.pop(0).preview(self._proxy)
        return self._proxy

    def lattice(self) -> Lattice | None:
        """Squares from corner to corner of the frame so far, for statistics that vary across it.

        It is kept from stage to stage, so each op runs on it once.
        """
        if self.pixels is None:
            return None
        kept = self._lattice and self._lattice.continued(self.ops)
        self._lattice = kept or Lattice.of_squares(self.pixels, self.ops, self.meta)
        return self._lattice

    def finer_lattice(self) -> Lattice:
        """A lattice of three times as many squares, for what the first gave evidence of."""
        return Lattice.of_squares(self.pixels, self.ops, self.meta, 3 * COUNT)

    def patches(self, size: int = 120, across: int = 5) -> list[Proxy]:
        """Spread squares of the frame so far, whole periods of it, for statistics of detail."""
        if self.pixels is None:
            return []
        executor = Executor(self.pixels, self.ops)
        spans = []
        for whole, period in zip(
            self.meta.shape, self.meta.cfa.period if self.meta.cfa else (1, 1)
        ):
            side = min(size, whole) // period * period
            count = min(across, whole // side)
            centres = (np.arange(count) + 0.5) * whole / count
            starts = (centres - side / 2).astype(int) // period * period
            spans.append([(int(start), int(start) + side) for start in starts])
        regions = [Region(y[0], x[0], y[1], x[1]) for y in spans[0] for x in spans[1]]
        found = [arrays.as_float(to_numpy(executor.read(region))) for region in regions]
        return [Proxy(p.reshape(-1, *p.shape[-3:])[0], r.grid) for p, r in zip(found, regions)]

    def render(self, *finish: Op, tile: int | None = None) -> Array:
        """The pixels after the planned ops and then `finish`."""
        start = perf_counter()
        pixels = self._executor(finish).render(tile, self.threads)
        self.seconds["render"] = perf_counter() - start
        return pixels

    def develop(self, tile: int | None = None) -> Frame:
        """The planned frame in float32, with the record of how it was made."""
        pixels = arrays.as_float(self.render(tile=tile))
        return Frame(pixels, self.meta.replace(notices=()), self.record)

    def bands(self, *finish: Op) -> Iterator[np.ndarray]:
        """What `render` gives, from the top down, so that it is never held whole."""
        return self._executor(finish).bands(self.threads)

    def _executor(self, finish: tuple[Op, ...]) -> Executor:
        return Executor(self.pixels, [*self.ops, *finish], self.device, self.threads)

    @property
    def record(self) -> Record:
        notices = tuple(dict.fromkeys(self.notices))
        seconds = {"resolve": sum(step.seconds for step in self.steps)} | self.seconds
        return Record(
            tuple(s.stage for s in self.steps), self.source.describe_cfa(), notices, seconds
        )


def _spread(size: int, period: int) -> arrays.Indices:
    """Whole periods, evenly spread along one axis."""
    periods = size // period
    chosen = np.linspace(0, periods - 1, min(periods, max(320 // max(period, 2), 72))).round()
    return (chosen.astype(np.intp)[:, None] * period + np.arange(period)).ravel()
