from typing import Self

import numpy as np
from pydantic import NonNegativeInt, PrivateAttr

from isp.config.values import Share
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.fields import Lines, Product
from isp.model.metadata import Domain, Metadata
from isp.ops import Offset, Op
from isp_stages.estimation import lines


class Banding(Stage):
    """Takes out the offset that the readout adds to each row and each column.

    The offsets differ from frame to frame, so they are always measured: in a batch of tensors,
    on the first frame, and only if a deviation is given. In reverse they are drawn.
    """

    name = "banding"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"

    rows: Share | None = None
    """The deviation of the rows' offsets, with white at 1. 0 leaves the rows alone. Default: the
    camera file's `row_noise`, else measured."""
    columns: Share | None = None
    """The same for the columns, and `column_noise`."""
    seed: NonNegativeInt = 0
    """Of the offsets that the reverse draws."""

    _offsets: Lines | None = PrivateAttr(None)

    def resolve(self, plan: Plan) -> Self:
        flaws = plan.meta.flaws
        given = zip((self.rows, self.columns), (flaws.row_noise, flaws.column_noise))
        known = [camera if own is None else own for own, camera in given]
        if plan.pixels is None or plan.meta.cfa is None:
            return self.replace(rows=known[0], columns=known[1])
        if plan.pixels.ndim > 3 and not any(known):  # each frame of a batch has its own
            return self.replace(rows=0, columns=0)
        rows, columns = deviations = [
            lines.deviation(plan, axis) if value is None else value
            for axis, value in enumerate(known)
        ]
        stage = self.replace(rows=rows, columns=columns)
        if rows or columns:
            stage._offsets = Lines(*(lines.offsets(plan, *each) for each in enumerate(deviations)))
        return stage

    def ops(self, meta: Metadata) -> list[Op]:
        return [_added(self._offsets, meta).inverse()] if self._offsets else []

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        rng, deviations = np.random.default_rng(self.seed), (self.rows or 0, self.columns or 0)
        drawn = Lines(*(rng.normal(0, *each) for each in zip(deviations, meta.shape)))
        return [_added(drawn, meta)] if any(deviations) else []

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(row_noise=None, column_noise=None)

    def summary(self, source: Metadata) -> str:
        found = {"rows": self.rows, "columns": self.columns}
        return ", ".join(
            f"{key} off by {value:.3%} of white" for key, value in found.items() if value
        )


def _added(offsets: Lines, meta: Metadata) -> Offset:
    """The op that adds offsets as they stand after the gains so far."""
    gained = meta.sensor.applied_shading or (meta.colour_gains != 1).any()
    return Offset(Product([offsets, meta.gain]) if gained else offsets)
