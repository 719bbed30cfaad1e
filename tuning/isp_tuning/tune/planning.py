"""Plans many variants of a pipeline for one frame, and resolves only the stages that changed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock

from isp.engine.devices import own_threads
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan, Step
from isp.engine.stage import Stage, corrected
from isp.model.frame import Frame
from isp.model.metadata import Domain

REMEMBERED_PLANS = 128
SLOW_SECONDS = 0.05


@dataclass(frozen=True)
class _Key:
    text: str
    stage: Stage = field(compare=False)


class Planner:
    """Gives the same `Plan` object for the same first stages, so results can be cached by it."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._start = lru_cache(4)(self._started)
        # Each list holds the plan after one more stage, once that has been resolved.
        self._slot = lru_cache(REMEMBERED_PLANS)(lambda plan, key: list[Plan]())
        self._slow: dict[_Key, Step] = {}
        self._measuring = Lock()

    def plans(self, pipeline: Pipeline, check: Callable[[], None] = lambda: None) -> list[Plan]:
        """Return the plan of no stage, of the first, of the first two, and so on.

        `check` is called before each stage, and may raise to give up.
        """
        plans, keys = self._begun(pipeline)
        with self._measuring, own_threads():
            for key in keys:
                check()
                plans.append(self._extended(plans[-1], key))
        return plans

    def quick_plans(self, pipeline: Pipeline) -> tuple[list[Plan], bool]:
        """As `plans`, but a slow stage may keep what it measured before earlier stages changed.

        The second result says whether one did.
        """
        (plans, keys), provisional = self._begun(pipeline), False
        with own_threads():
            for key in keys:
                if step := self._earlier_step(plans[-1], key):
                    plans.append(plans[-1].copy())
                    plans[-1].add(step)
                    provisional = True
                else:
                    plans.append(self._extended(plans[-1], key))
        return plans, provisional

    def _earlier_step(self, before: Plan, key: _Key) -> Step | None:
        """What a slow stage last measured on a mosaic like this, unless it is resolved already."""
        meta, step = before.meta, self._slow.get(key)
        if not step or meta.domain is not Domain.MOSAIC or self._slot(before, key):
            return None
        fits = (step.meta.shape, step.meta.cfa) == (meta.shape, meta.cfa)
        return step._replace(meta=step.stage.after(meta)) if fits else None

    def _begun(self, pipeline: Pipeline) -> tuple[list[Plan], list[_Key]]:
        keys = [_Key(repr(stage), stage) for stage in pipeline.stages]
        correcting = (k for k in keys if type(k.stage).correct_metadata != Stage.correct_metadata)
        return [self._start(*correcting)], keys

    def _started(self, *keys: _Key) -> Plan:
        frame = corrected(self.frame, [key.stage for key in keys])
        return Plan(frame.pixels, frame.meta)

    def _extended(self, before: Plan, key: _Key) -> Plan:
        if not (slot := self._slot(before, key)):
            key.stage.add_to(plan := before.copy())
            slot.append(plan)
            step = plan.steps[-1]
            keeps_mosaic = step.meta.cfa == before.meta.cfa and not key.stage.gives
            if step.seconds > SLOW_SECONDS and keeps_mosaic:
                self._slow[key] = step
            else:
                self._slow.pop(key, None)
        return slot[0]
