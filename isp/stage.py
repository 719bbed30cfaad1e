"""The contract between a stage and the pipeline."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from isp.documents import Settings
from isp.frame import Frame
from isp.metadata import Domain, Metadata
from isp.ops import Op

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

    def settle(self, frame: Frame) -> Metadata:
        """The metadata as corrected from the untouched samples, before any stage is resolved."""
        return frame.meta

    def resolve(self, plan: "Plan") -> Self:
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

    def but(self, **values: Any) -> Self:
        """A copy with other parameters."""
        return self.model_validate(self.model_dump(exclude_unset=True) | values)
