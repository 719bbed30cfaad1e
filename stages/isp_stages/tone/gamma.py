from typing import Annotated, Literal

from pydantic import Field

from isp.config.documents import AnyCase
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Curve, Op


class Gamma(Stage):
    """Encodes linear light for a display. Values beyond 0 and 1 are kept for `tone`."""

    name = "gamma"
    takes = (Domain.WORKING_RGB,)
    gives = Domain.DISPLAY_RGB

    curve: Annotated[Literal["srgb"], AnyCase] | Annotated[float, Field(ge=1, le=5)] = "srgb"
    """`srgb`, or a display gamma such as 2.2."""

    def ops(self, meta: Metadata) -> list[Op]:
        return [Curve.transfer(self.curve)]

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(transfer=self.curve)
