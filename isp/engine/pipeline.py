"""A checked chain of stages, run forward or in reverse."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field

from isp.arrays import Array, is_tensor
from isp.atomic import write_whole
from isp.config.documents import (
    FORMAT_VERSION,
    Document,
    Settings,
    Version,
    dump,
    locate,
    shipped_folder,
)
from isp.config.registry import STAGES
from isp.engine.executor import Executor
from isp.engine.plan import Plan
from isp.engine.stage import Stage, plan_stages
from isp.errors import SettingsError, unknown
from isp.grid.region import Box
from isp.model.frame import Frame, check_size
from isp.model.metadata import Domain, Metadata
from isp.ops import Op

SHIPPED = shipped_folder(Path(__file__).parents[1], "pipelines")
MAX_STAGES = 200


class _File(Settings):
    version: Version = 1
    stages: list[Any] = Field(max_length=MAX_STAGES)


@dataclass(frozen=True, init=False)
class Pipeline:
    """Stages in order.

    >>> [stage.name for stage in Pipeline.load("fast").stages][:2]
    ['cfa_detect', 'black_level']
    """

    stages: tuple[Stage, ...]
    name: str

    def __init__(
        self, stages: Iterable[Stage | str | dict[str, Any]], name: str = "pipeline"
    ) -> None:
        """Each stage is an object, or is written as in YAML."""
        built = (s if isinstance(s, Stage) else _stage(Document(None), 0, s) for s in stages)
        object.__setattr__(self, "stages", tuple(built))
        object.__setattr__(self, "name", name)
        if fault := _misplaced(self.stages):
            raise SettingsError(fault[1])

    @classmethod
    def load(
        cls, source: str | PathLike[str], overrides: Mapping[str, Any] | None = None
    ) -> Pipeline:
        """From a YAML file or a shipped name. `overrides` maps `stage.parameter` to a value."""
        path = locate(source, "pipeline", SHIPPED)
        document = Document.load(path)
        if not isinstance(document.content, dict):
            raise document.error([], "a pipeline is a map with a list under 'stages'")
        entries = document.validate(_File, document.content).stages
        stages = [_stage(document, index, entry) for index, entry in enumerate(entries)]
        if fault := _misplaced(stages):
            raise document.error(["stages", fault[0]], fault[1])
        return cls(stages, path.stem).but(overrides or {})

    def but(self, overrides: Mapping[str, Any]) -> Pipeline:
        """A copy in which each `stage.parameter` has the given value."""
        changes: dict[str, dict[str, Any]] = {stage.name: {} for stage in self.stages}
        for key, value in overrides.items():
            name, _, parameter = key.partition(".")
            if not parameter:
                owners = (s.name for s in self.stages if key in type(s).model_fields)
                example = next((f"{owner}.{key}" for owner in owners), "demosaic.method")
                raise SettingsError(f"{key}: name a stage and its parameter, as in {example}")
            self._index(name)
            changes[name][parameter] = value
        return Pipeline([stage.replace(**changes[stage.name]) for stage in self.stages], self.name)

    def __getitem__(self, name: str) -> Stage:
        return self.stages[self._index(name)]

    def until(self, name: str) -> Pipeline:
        """The stages up to and including the named one."""
        return Pipeline(self.stages[: self._index(name) + 1], self.name)

    def without(self, *names: str) -> Pipeline:
        """A copy that lacks the named stages."""
        dropped = {self._index(name) for name in names}
        return Pipeline([s for i, s in enumerate(self.stages) if i not in dropped], self.name)

    def inserted(self, stage: Stage | str | dict[str, Any], *, after: str) -> Pipeline:
        """A copy with one more stage, right after the named one."""
        at = self._index(after) + 1
        return Pipeline([*self.stages[:at], stage, *self.stages[at:]], self.name)

    def _index(self, name: str) -> int:
        names = [stage.name for stage in self.stages]
        if name not in names:
            raise SettingsError(unknown("stage of this pipeline", name, names))
        return names.index(name)

    def save(self, path: str | PathLike[str]) -> None:
        """As YAML, with the parameters that were set. `Pipeline(record.stages)` has them all."""
        given = (stage.model_dump(mode="json", exclude_unset=True) for stage in self.stages)
        stages = [{s.name: values} if values else s.name for s, values in zip(self.stages, given)]
        write_whole(Path(path), dump({"version": FORMAT_VERSION, "stages": stages}))

    @property
    def gives_raw(self) -> bool:
        """Whether it ends in a mosaic or in camera RGB, which belong in a DNG."""
        given = [stage.gives for stage in self.stages if stage.gives]
        return not given or given[-1] in (Domain.MOSAIC, Domain.CAMERA_RGB)

    def plan(self, frame: Frame, *, device: str = "cpu", threads: int | None = None) -> Plan:
        """Resolves the stages for a frame without developing it. `isp.write` takes the plan."""
        return plan_stages(self.stages, frame, device, threads)

    def run(
        self,
        frame: Frame,
        *,
        roi: Box | None = None,
        tile: int | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> Frame:
        """The developed frame, in float32. Neither `tile` nor `threads` changes the result.

        `roi` is the left, top, width and height of the only part to compute. `device` is `cpu`,
        `cuda`, `cuda:N` or `torch-cpu`.
        """
        plan = self.plan(frame, device=device, threads=threads)
        if roi:
            plan.keep(roi)
        return plan.develop(tile)

    def check_reversible(self) -> None:
        """Raises, naming the stage, if the pipeline cannot run in reverse."""
        if stuck := [stage.name for stage in self.stages if stage.reverses == "never"]:
            raise SettingsError(f"{self.name} cannot run in reverse: {stuck[0]} has no inverse")

    def reverse(self, result: Frame | Array, like: Metadata, *, tile: int | None = None) -> Frame:
        """The input that `run` would develop into `result`.

        `like` describes that input, apart from its size: take `Camera.metadata()`, or the `meta`
        of a real raw. A stage that would measure the frame reverses as the identity. A frame is
        converted to the encoding that the pipeline ends in, and a bare array is taken to have it.
        The result's metadata has the stages' own values, such as a black level that was set.
        """
        self.check_reversible()
        pixels = (result if isinstance(result, Frame) else Frame.from_rgb(result)).pixels
        height, width = pixels.shape[-3:-1]
        crop, is_whole = like.geometry.crop, like.shape in [(height, width), (width, height)]
        if crop and not is_whole and self._unmeasured(like).meta.geometry.crop is None:
            like = like.as_whole_frame(crop)  # the picture shows only what the pipeline keeps
        for shape in (height, width), (width, height):  # a stage may turn the frame
            meta = like.resized(shape)
            plan = self._unmeasured(meta)
            if plan.meta.shape == (height, width):
                break
        check_size(meta.shape, meta.cfa)
        ops: list[Op] = []
        for step, before in zip(plan.steps, [meta, *(step.meta for step in plan.steps)]):
            ops[:0] = step.stage.reverse_ops(before)
        if isinstance(result, Frame):
            ops[:0] = result.meta.encoding.ops_to(plan.meta.encoding)
        return Frame(
            Executor(pixels, ops).render(tile=tile), self.describe_input(meta), plan.record
        )

    def describe_input(self, meta: Metadata) -> Metadata:
        """A raw's metadata, with what the stages' parameters say of the camera put into it."""
        for stage in self.stages:
            if not any(is_tensor(value) for _, value in stage):  # one being fitted says nothing yet
                meta = stage.at_gain(meta.capture.sensor_gain).describe_input(meta)
        return meta

    def _unmeasured(self, meta: Metadata) -> Plan:
        """The stages resolved from the metadata alone."""
        plan = Plan(None, meta)
        for stage in self.stages:
            stage.add_to(plan)
        return plan


def _stage(document: Document, index: int, entry: Any) -> Stage:
    place: list[str | int] = ["stages", index]
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or len(entry) != 1:
        hint = "a stage is a name, or a name with its parameters indented under it"
        raise document.error(place, hint)
    ((name, parameters),) = entry.items()
    try:
        kind: type[Stage] = STAGES.load(str(name))
    except SettingsError as error:
        raise document.error(place, str(error)) from None
    return document.validate(kind, {} if parameters is None else parameters, [*place, name], name)


def _misplaced(stages: Iterable[Stage]) -> tuple[int, str] | None:
    """The index of the first stage that cannot take what comes before it, and why."""
    possible, order = set(Domain), list(Domain)
    for index, stage in enumerate(stages):
        if not possible & set(stage.takes):
            given = max(possible, key=order.index)
            way = "later" if order.index(given) < order.index(stage.takes[0]) else "earlier"
            wanted = " or ".join(domain.value for domain in stage.takes)
            return index, f"{stage.name} takes {wanted}, but gets {given.value}: move it {way}"
        possible = {stage.gives} if stage.gives else possible & set(stage.takes)
    return None
