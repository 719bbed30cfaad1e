"""Plans many variants of a pipeline for one frame, and resolves only the stages that changed."""

from dataclasses import dataclass, field
from functools import lru_cache

from isp.engine.devices import own_threads
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.stage import Stage, corrected
from isp.model.frame import Frame

REMEMBERED_PLANS = 128


@dataclass(frozen=True)
class _Key:
    text: str
    stage: Stage = field(compare=False)


class Planner:
    """Gives the same `Plan` object for the same first stages, so results can be cached by it."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._start = lru_cache(4)(self._started)
        self._extend = lru_cache(REMEMBERED_PLANS)(self._extended)

    def plans(self, pipeline: Pipeline) -> list[Plan]:
        """Return the plan of no stage, of the first, of the first two, and so on."""
        keys = [_Key(repr(stage), stage) for stage in pipeline.stages]
        correcting = (k for k in keys if type(k.stage).correct_metadata != Stage.correct_metadata)
        with own_threads():
            plans = [self._start(*correcting)]
            for key in keys:
                plans.append(self._extend(plans[-1], key))
        return plans

    def _started(self, *keys: _Key) -> Plan:
        frame = corrected(self.frame, [key.stage for key in keys])
        return Plan(frame.pixels, frame.meta)

    def _extended(self, plan: Plan, key: _Key) -> Plan:
        plan = plan.copy()
        key.stage.add_to(plan)
        return plan
