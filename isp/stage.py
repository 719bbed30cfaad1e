"""The contract between a stage and the pipeline."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from isp.arrays import is_tensor
from isp.documents import Document, Settings
from isp.frame import Frame
from isp.metadata import Domain, Metadata
from isp.ops import Op
from isp.registry import STAGES

if TYPE_CHECKING:
    from isp.plan import Plan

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
        from isp.pipeline import Pipeline  # which is built on this module

        return Pipeline([self]).run(frame)

    def settle(self, frame: Frame) -> Metadata:
        """The metadata as corrected from the untouched samples, before any stage is resolved."""
        return frame.meta

    def resolve(self, plan: Plan) -> Self:
        """This stage with concrete values, from the metadata or measured on the frame so far."""
        return self

    def ops(self, meta: Metadata) -> list[Op]:
        """What the resolved stage does to pixels that `meta` describes."""
        return []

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

    def but(self, **values: Any) -> Self:
        """A copy with other parameters. A tensor is taken unchecked, to be fitted."""
        values = {key: getattr(self, key) for key in self.model_fields_set} | values
        tensors = {k: values.pop(k) for k in type(self).model_fields if is_tensor(values.get(k))}
        return Document(None).validate(type(self), values, (), self.name).model_copy(update=tensors)
