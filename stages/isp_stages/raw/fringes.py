from functools import partial
from math import ceil
from typing import Self

import numpy as np

from isp.arrays import Array, Floats
from isp.config.camera import FringeTerms
from isp.config.values import Enlargements
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.region import Shape
from isp.model.flaws import Magnification
from isp.model.metadata import Domain, Metadata
from isp.ops import Op
from isp.ops.geometry import Warp
from isp_stages.compander import Compander
from isp_stages.demosaic import kriging
from isp_stages.raw import fringe_fit
from isp_stages.raw.varying_filter import VaryingFilter, cell_side, filling, rough_balance

# In pixels: the most that the shift may change from one solved filter to the next.
NODE_STEP = 0.5
# In pixels: how far the filters look beyond the largest shift.
REACH = 1


class Fringes(Stage):
    """Undoes lateral chromatic aberration: red and blue drawn larger or smaller than green.

    It belongs before `demosaic`, which ties the colours' edges together.
    """

    name = "fringes"
    takes = (Domain.MOSAIC, Domain.CAMERA_RGB)
    reverses = "lossily"
    constant = True

    red: Enlargements | None = None
    """The share by which the lens draws red larger than green, or [a, b] for a + b x radius
    squared, with the corners at a radius of 1. Default: the camera file's. Without that, a mosaic
    is measured, unless its DNG has a correction of its own."""
    blue: Enlargements | None = None
    """The same for blue."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return meta.replace(fringes=self._terms()) if np.any(self._terms()) else meta

    def resolve(self, plan: Plan) -> Self:
        meta = plan.meta
        if self.red is not None or self.blue is not None:
            return self
        known = meta.flaws.fringes
        if _corrected_by_file(meta):
            known = None
        elif not (known or meta.geometry.reframed):
            known = fringe_fit.measure(plan)
        red, blue = known or (0, 0)
        return self.replace(red=red, blue=blue)

    def ops(self, meta: Metadata) -> list[Op]:
        return self._moving(meta, 1)

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        return self._moving(meta.replace(missing=None), -1)

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(fringes=None)

    def summary(self, source: Metadata) -> str:
        red, blue = np.sum(self._terms(), 1) * np.hypot(*source.shape) / 2
        return f"fringes red {red:+.1f}, blue {blue:+.1f} px at the corners" if red or blue else ""

    def _terms(self) -> Magnification:
        return FringeTerms(red=self.red or 0, blue=self.blue or 0).model()

    def _moving(self, meta: Metadata, sign: int) -> list[Op]:
        red, blue = np.multiply(self._terms(), sign).tolist()
        if not any(red + blue) or not (meta.cfa or meta.channels == 3):
            return []
        meta.check_in_place(self.name)
        terms = red, [0, 0], blue
        if meta.cfa is None:
            return [Warp([partial(_drawn_at, meta.shape, *each) for each in terms], meta.shape)]
        nodes = _filters(meta.cfa, meta.shape, np.array(terms), rough_balance(meta) ** 0.5)
        # Edges ring less in the root of the light, and a shift is the same in it.
        root = Compander.for_noise(meta).op
        return [root, *filling(meta), VaryingFilter(meta.cfa, meta.shape, nodes), root.inverse()]


def _corrected_by_file(meta: Metadata) -> bool:
    ops = (correction.build(meta.shape) for correction in meta.geometry.corrections)
    return any(isinstance(op, Warp) and len(op.mappings) > 1 for op in ops)


def _drawn_at(shape: Shape, a: Array, b: Array, y: Array, x: Array) -> tuple[Array, Array]:
    """Where the lens draws, in a colour with these terms, what green shows at `y`, `x`."""
    down, across = y - (shape[0] - 1) / 2, x - (shape[1] - 1) / 2
    share = a + b * (down * down + across * across) * (4 / (shape[0] ** 2 + shape[1] ** 2))
    return y + share * down, x + share * across


def _filters(cfa: CFA, shape: Shape, terms: Floats, balance: Floats) -> Floats:
    """The nodes of the least-squares filter that gives each sample as if no colour had moved."""

    def shifts(counts: tuple[int, ...]) -> Floats:
        lines = (np.linspace(0, size - 1, count) for size, count in zip(shape, counts))
        places = np.stack(np.meshgrid(*lines, indexing="ij"))[..., None]
        return np.moveaxis(places - _drawn_at(shape, *terms.T, *places), 0, -1)

    largest = abs(shifts((9, 9))).max((0, 1, 2))
    if largest.max() > fringe_fit.LARGEST:
        raise SettingsError(f"fringes moves a colour by {fringe_fit.LARGEST} pixels at most")
    moves = shifts(tuple(2 * ceil(reach / NODE_STEP) + 1 for reach in largest))
    cell, margin = cell_side(cfa), REACH + ceil(largest.max())
    known = kriging.samples(cfa, *[range(-margin, cell + margin)] * 2)
    wanted = kriging.samples(cfa, range(cell), range(cell))
    own, moved = (wanted[:, None] == known).all(2), wanted[:, 2] != 1
    nodes = np.zeros((*moves.shape[:2], len(wanted), len(known)), np.float32)
    for node in np.ndindex(moves.shape[:2]):
        nodes[node][moved] = kriging.solve(known, wanted[moved], moves[node]) - own[moved]
    return np.asarray(nodes * (balance[known[:, 2]] / balance[wanted[:, 2:]])).mT
