"""Computes one region of a plan, with the pixels that `isp run` gives there."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from isp.arrays import Array
from isp.engine.executor import Executor
from isp.engine.plan import Plan
from isp.engine.stage import RGB
from isp.grid.region import Grid, Region, Shape
from isp.ops import Op, PointOp
from isp.ops.geometry import Window
from isp_tuning.tune.places import needed


class ExactRenderer:
    """Keeps the last few demosaicked regions, so that a later stage's change skips the network."""

    def __init__(self) -> None:
        # An op that needs the whole frame runs once, when its executor is made.
        self._executor = lru_cache(2)(lambda plan: Executor(plan.pixels, plan.ops))
        self._kept = deque[tuple[Plan, Region, Array]](maxlen=3)

    def render(self, plans: Sequence[Plan], region: Region, *finish: Op) -> Array:
        """Return a region of the last of `Planner.plans`, after the ops `finish`."""
        early, later = _split(plans)
        held, pixels = self._demosaicked(early, needed(later, early.meta.shape, region))
        ops = [_Placed(held, early.meta.shape), *later, Window(region), *finish]
        return Executor(pixels, ops).render()

    def stream(
        self, plans: Sequence[Plan], region: Region, *finish: Op, check: Callable[[], None]
    ) -> Array:
        """As `render`, but keeping nothing. `check` is called before each tile, and may raise."""
        early, later = _split(plans)
        first = self._executor(early)
        ops = [_Checkpoint(check), *first.ops, *later, Window(region), *finish]
        return Executor(first.pixels, ops).render()

    def _demosaicked(self, plan: Plan, region: Region) -> tuple[Region, Array]:
        """A region of the plan that holds `region`, and its pixels."""
        for own, held, pixels in list(self._kept):
            if own is plan and held.overlap(region) == region:
                return held, pixels
        # With room for a wider filter among the later stages.
        first, held = self._executor(plan), region.grown(8).overlap(Region.whole(plan.meta.shape))
        pixels = Executor(first.pixels, [*first.ops, Window(held)]).render()
        self._kept.append((plan, held, pixels))
        return held, pixels


def _split(plans: Sequence[Plan]) -> tuple[Plan, list[Op]]:
    """The plan up to the first RGB, or to the last op that cannot be tiled, and the other ops."""
    ops = plans[-1].ops
    for plan in plans:
        later = ops[len(plan.ops) :]
        if plan.meta.domain in RGB and not any(op.whole_frame for op in later):
            return plan, later
    return plans[-1], []


@dataclass(eq=False)
class _Placed(Op):
    """Stands one region in for a frame of `size`, of which nothing else is then asked."""

    held: Region
    size: Shape

    def shape(self, shape: Shape) -> Shape:
        return self.size

    def source(self, region: Region) -> Region:
        return region.moved(-self.held.top, -self.held.left)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        return pixels


@dataclass(eq=False)
class _Checkpoint(PointOp):
    check: Callable[[], None]

    def map(self, pixels: Array, grid: Grid) -> Array:
        self.check()
        return pixels
