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

type Check = Callable[[], None]
"""Is called before each tile, and may raise to give up."""


class ExactRenderer:
    """Keeps the last few demosaicked regions, so that a later stage's change skips the network."""

    def __init__(self) -> None:
        # An op that needs the whole frame runs once, when its executor is made.
        self._executor = lru_cache(2)(lambda plan: Executor(plan.pixels, plan.ops))
        self._kept = deque[tuple[Plan, Region, Array]](maxlen=6)

    def holds(self, plans: Sequence[Plan], region: Region) -> bool:
        """Return whether `render` would find the region demosaicked already."""
        early, later = _split(plans)
        return self._found(early, needed(later, early.meta.shape, region)) is not None

    def render(self, plans: Sequence[Plan], region: Region, *finish: Op, check: Check) -> Array:
        """Return a region of the last of `Planner.plans`, after the ops `finish`."""
        early, later = _split(plans)
        wanted = needed(later, early.meta.shape, region)
        if not (found := self._found(early, wanted)):
            # With room for a wider filter among the later stages.
            held = wanted.grown(8).overlap(Region.whole(early.meta.shape))
            found = held, self._through(early, [Window(held)], check)
            self._kept.append((early, *found))
        ops = [_Placed(found[0], early.meta.shape), *later, Window(region), *finish]
        return Executor(found[1], ops).render()

    def stream(self, plans: Sequence[Plan], region: Region, *finish: Op, check: Check) -> Array:
        """As `render`, but keeping nothing."""
        early, later = _split(plans)
        return self._through(early, [*later, Window(region), *finish], check)

    def _through(self, plan: Plan, ops: list[Op], check: Check) -> Array:
        first = self._executor(plan)
        return Executor(first.pixels, [_Checkpoint(check), *first.ops, *ops]).render()

    def _found(self, plan: Plan, region: Region) -> tuple[Region, Array] | None:
        kept = (each[1:] for each in list(self._kept) if each[0] is plan)
        return next((each for each in kept if each[0].overlap(region) == region), None)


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
    check: Check

    def map(self, pixels: Array, grid: Grid) -> Array:
        self.check()
        return pixels
