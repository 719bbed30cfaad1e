"""The contract between a stage and the pipeline."""

from collections.abc import Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    ModelWrapValidatorHandler,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from isp.arrays import is_tensor
from isp.config import by_gain
from isp.config.documents import Document, Settings
from isp.config.registry import STAGES
from isp.engine.devices import own_threads, torch_device
from isp.engine.plan import Plan, Step
from isp.errors import SettingsError
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp.ops import Op

RGB = (Domain.CAMERA_RGB, Domain.WORKING_RGB, Domain.DISPLAY_RGB)


class Stage(Settings):
    """One step of a pipeline. Its fields are its YAML parameters.

    A stage writes no file, never prints, and computes no pixels: it yields ops. Any parameter may
    be given as a table by gain. `resolve` and `ops` see only its value at the frame's gain.
    """

    name: ClassVar[str]
    takes: ClassVar[tuple[Domain, ...]]
    gives: ClassVar[Domain | None] = None
    """None where the domain stays as it was."""
    reverses: ClassVar[Literal["exactly", "lossily", "never"]] = "exactly"
    """`exactly` claims that the reverse followed by the stage returns its input."""
    steadied: ClassVar[tuple[str, ...]] = ()
    """The numeric parameters that `resolve` fills in, which a sequence smooths over time."""
    constant: ClassVar[bool] = False
    """Whether what `resolve` measures is the camera's, and so one value for a whole sequence."""

    _tables: Mapping[str, by_gain.GainTable] = PrivateAttr({})
    """The parameters that are tables by gain. Their fields hold the value at the lowest."""

    @staticmethod
    def named(name: str, **parameters: Any) -> Stage:
        """A registered stage, as in `Stage.named("exposure", stops=1)`."""
        kind: type[Stage] = STAGES.load(name)
        return Document(None).validate(kind, parameters, (), name)

    def __call__(self, frame: Frame) -> Frame:
        """Runs this stage alone."""
        return plan_stages([self], frame).develop()

    def add_to(self, plan: Plan) -> Self:
        """Resolves this stage on what is planned so far, appends it, and returns it resolved."""
        start = perf_counter()
        if plan.meta.domain is Domain.CODES and Domain.CODES not in self.takes:
            if not plan.meta.sensor.levels.identity:
                raise SettingsError(f"{self.name} cannot take sensor codes: put black_level first")
            plan.meta = plan.meta.replace(domain=Domain.MOSAIC)
        if plan.meta.domain not in self.takes:
            raise SettingsError(f"{self.name} cannot take {plan.meta.domain.value}")
        if self._tables and plan.meta.capture.sensor_gain is None:
            plan.notice(
                "the frame's gain is unknown, so each table by gain gives its first value: "
                "set gain in the camera file"
            )
        stage = self.at_gain(plan.meta.capture.sensor_gain).resolve(plan)
        ops = [] if plan.pixels is None else stage.ops(plan.meta)
        meta = stage.after(plan.meta).replace(domain=stage.gives or plan.meta.domain)
        preview_ops = stage.preview_ops(plan.meta, ops) if ops else []
        plan.add(Step(stage, ops, meta, perf_counter() - start, preview_ops))
        return stage

    @property
    def has_tables(self) -> bool:
        """Whether any parameter is a table by gain."""
        return bool(self._tables)

    def at_gain(self, gain: float | None) -> Self:
        """This stage with each table's value at a sensor gain, or at its lowest for None."""
        values = {key: by_gain.value_at(table, gain or 0) for key, table in self._tables.items()}
        return self.replace(**values) if values else self

    def correct_metadata(self, frame: Frame) -> Metadata:
        """The metadata as corrected from the untouched samples, before any stage is resolved."""
        return frame.meta

    def describe_input(self, meta: Metadata) -> Metadata:
        """A raw's metadata, with what this stage's parameters say of the camera put into it.

        A raw that is made in reverse carries the result, so any pipeline develops it rightly.
        """
        return meta

    def resolve(self, plan: Plan) -> Self:
        """This stage with concrete values, from the metadata or measured on the frame so far."""
        return self

    def ops(self, meta: Metadata) -> list[Op]:
        """What the resolved stage does to pixels that `meta` describes."""
        return []

    def preview_ops(self, meta: Metadata, ops: list[Op]) -> list[Op]:
        """The ops whose previews stand for the stage's `ops` on the proxy."""
        return ops

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        """What takes the resolved stage's output back to pixels that `meta` describes."""
        return [inverse for op in self.ops(meta)[::-1] if (inverse := op.inverse())]

    def after(self, meta: Metadata) -> Metadata:
        """The metadata of the output. The pipeline sets the domain."""
        return meta

    def summary(self, source: Metadata) -> str:
        """A few words on the resolved stage for the report of a run, if it deserves any."""
        return ""

    def portable(self) -> Self:
        """For a process that runs in another folder: with any path among its parameters whole."""
        return self

    def portable_with_tables(self) -> Self:
        """`portable`, for each gain that the stage's tables list."""
        tables = {
            key: {by_gain.KEY: {g: getattr(self.at_gain(g).portable(), key) for g in table}}
            for key, table in self._tables.items()
        }
        return self.portable().replace(**tables) if tables else self.portable()

    def replace(self, **values: Any) -> Self:
        """A copy with other parameters. A tensor is taken unchecked, to be fitted."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        values = given | self._written_tables() | values
        tensors = {k: values.pop(k) for k in type(self).model_fields if is_tensor(values.get(k))}
        return Document(None).validate(type(self), values, (), self.name).model_copy(update=tensors)

    def _written_tables(self) -> dict[str, Any]:
        return {key: {by_gain.KEY: dict(table)} for key, table in self._tables.items()}

    @model_validator(mode="wrap")
    @classmethod
    def _take_tables(
        cls, values: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if not isinstance(values, Mapping) or not any(map(by_gain.is_table, values.values())):
            return handler(values)
        tables = {k: by_gain.parse_table(k, v) for k, v in values.items() if by_gain.is_table(v)}
        lowest = dict(values) | {key: table[min(table)] for key, table in tables.items()}

        def checked(key: str, value: Any) -> Any:
            row = cls.model_validate(lowest | {key: value}, context=info.context)
            return row.model_dump(mode="json")[key]

        stage = handler(lowest)
        stage._tables = {
            key: {gain: checked(key, value) for gain, value in table.items()}
            for key, table in tables.items()
        }
        return stage

    @model_serializer(mode="wrap")
    def _dump_tables(self, handler: SerializerFunctionWrapHandler) -> Any:
        return handler(self) | self._written_tables()

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        tables = self._written_tables()
        return ((key, tables.get(key or "", value)) for key, value in super().__repr_args__())


def corrected(frame: Frame, stages: Sequence[Stage]) -> Frame:
    """The frame with its metadata as the stages correct it from the untouched samples."""
    for stage in stages:
        at_gain = stage.at_gain(frame.meta.capture.sensor_gain)
        frame = Frame(frame.pixels, at_gain.correct_metadata(frame))
    return frame


def plan_stages(
    stages: Sequence[Stage], frame: Frame, device: str = "cpu", threads: int | None = None
) -> Plan:
    """Resolves the stages in turn for a frame, without developing it."""
    # The frames of a burst had their corrections before they were merged.
    done, stages = frame.meta.sensor.burst.corrections if frame.meta.sensor.burst else (), [*stages]
    for applied in done:
        if same := [stage for stage in stages if stage.name == applied.name]:
            stages.remove(same[0])
    # Once woken, BLAS's threads would spin for 0.1 s beside those of the first tiles.
    with own_threads():
        frame = corrected(frame, stages)
        plan = Plan(frame.pixels, frame.meta, torch_device(device), threads)
        plan.steps += [Step(applied, [], frame.meta, 0, []) for applied in done]
        for stage in stages:
            stage.add_to(plan)
    return plan
