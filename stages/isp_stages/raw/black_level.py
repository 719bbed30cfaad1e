from typing import Self

from isp.config.camera import with_levels
from isp.config.values import Black, White
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.fields import Periodic
from isp.model.metadata import Domain, Metadata
from isp.model.sensor import Levels
from isp.ops import Gain, Offset, Op
from isp_stages.estimation.pedestal import likely_black


class BlackLevel(Stage):
    """Makes sensor codes linear, with black at 0 and white at 1. Noise may go negative."""

    name = "black_level"
    takes = (Domain.CODES,)
    gives = Domain.MOSAIC
    constant = True

    black: Black | None = None
    """In codes: one value, R, G and B, four blocks, or rows of a tile. Default: the file's, else
    estimated from the frame."""
    white: White | None = None
    """In codes. Default: the file's."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return meta.replace(levels=with_levels(meta, self.black, self.white))

    def resolve(self, plan: Plan) -> Self:
        levels = plan.meta.sensor.levels
        if self.black is not None or levels.black_known or plan.pixels is None:
            return self
        black = likely_black(plan)
        plan.notice(
            "no black level is known: "
            + (f"using {black:g}, which the frame suggests" if black else "assuming 0")
            + ". Give black_level in a camera file"
        )
        return self.replace(black=black or 0)

    def ops(self, meta: Metadata) -> list[Op]:
        levels = with_levels(meta, self.black, self.white)
        return [
            *levels.linearisation_ops,
            Offset(Periodic(levels.black.astype("float32")), subtract=True),
            *([Offset(levels.black_lines, subtract=True)] if levels.black_lines else []),
            Gain(Periodic.of_colours(1 / levels.span, None)),
            *levels.normalised_ops,
        ]

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(levels=Levels())
