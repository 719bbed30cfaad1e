"""The contract between a stage and the pipeline."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any, ClassVar, Literal, Self

from isp.arrays import is_tensor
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

    A stage does no I/O, never prints, and computes no pixels: it yields ops.
    """

    name: ClassVar[str]
    takes: ClassVar[tuple[Domain, ...]]
    gives: ClassVar[Domain | None] = None
    """None where the domain stays as it was."""
    reverses: ClassVar[Literal["exactly", "lossily", "never"]] = "exactly"
    """`exactly` claims that the reverse followed by the stage returns its input."""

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
        stage = self.resolve(plan)
        ops = [] if plan.pixels is None else stage.ops(plan.meta)
        meta = stage.after(plan.meta).replace(domain=stage.gives or plan.meta.domain)
        preview_ops = stage.preview_ops(plan.meta, ops) if ops else []
        plan.add(Step(stage, ops, meta, perf_counter() - start), preview_ops)
        return stage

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

    def replace(self, **values: Any) -> Self:
        """A copy with other parameters. A tensor is taken unchecked, to be fitted."""
        values = {key: getattr(self, key) for key in self.model_fields_set} | values
        tensors = {k: values.pop(k) for k in type(self).model_fields if is_tensor(values.get(k))}
        return Document(None).validate(type(self), values, (), self.name).model_copy(update=tensors)


def plan_stages(
    stages: Sequence[Stage], frame: Frame, device: str = "cpu", threads: int | None = None
) -> Plan:
    """Resolves the stages in turn for a frame, without developing it."""
    # Once woken, BLAS's threads would spin for 0.1 s beside those of the first tiles.
    with own_threads():
        for stage in stages:
            frame = Frame(frame.pixels, stage.correct_metadata(frame))
        plan = Plan(frame.pixels, frame.meta, torch_device(device), threads)
        for stage in stages:
            stage.add_to(plan)
    return plan
