from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import Field

from isp.config.values import FileName
from isp.engine.stage import Stage
from isp.grid.fields import Periodic
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Offset, Op, PointOp


class Lut(Stage):
    """Applies a 3D or 1D look-up table from a .cube file, to the values as they are at its place.

    Most tables expect display-encoded RGB, so it usually follows `tone`.
    """

    name = "lut"
    takes = (Domain.WORKING_RGB, Domain.DISPLAY_RGB)
    reverses = "lossily"

    file: FileName | None = None
    """The .cube file, beside the pipeline's file or else from the current folder. Default: none."""
    strength: float = Field(default=1, ge=0, le=1)
    """The share of the table's change to apply."""

    def ops(self, meta: Metadata) -> list[Op]:
        if not self.file or not self.strength:
            return []
        from isp.ops.lut import Blended  # most runs have no table

        path = Path(self.file).absolute()
        return [Blended(_ops_of(path, path.stat().st_mtime_ns), self.strength)]

    def portable(self) -> Self:
        return self.replace(file=str(Path(self.file).absolute())) if self.file else self


@lru_cache(4)
def _ops_of(path: Path, modified: int) -> list[PointOp]:
    from isp.io import cube
    from isp.ops.lut import ChannelCurves, Lut3D

    ops: list[PointOp] = []
    for values, (low, high) in cube.read(path):
        if low.any() or (high != 1).any():
            ops.append(Offset(Periodic.of_colours(low, None), subtract=True))
            ops.append(Gain(Periodic.of_colours(high - low, None), divide=True))
        ops.append(Lut3D(values) if values.ndim > 2 else ChannelCurves(values))
    return ops
