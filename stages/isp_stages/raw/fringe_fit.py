"""Measures how much larger than green a lens draws red and blue, from the edges in a mosaic."""

from functools import cache
from typing import NamedTuple

import numpy as np

from isp import arrays
from isp.arrays import Floats
from isp.engine.executor import Executor
from isp.engine.lattice import Lattice
from isp.engine.plan import Plan
from isp.grid.cfa import CFA
from isp.grid.region import Region
from isp.model.flaws import Magnification
from isp.model.metadata import Metadata
from isp_stages.compander import Compander
from isp_stages.demosaic import kriging
from isp_stages.demosaic.lmmse import CellFilter
from isp_stages.estimation.sites import from_centre
from isp_stages.raw.varying_filter import cell_side, filling, has_cell

# In pixels at the corners. Less is not worth a filter's errors and its time.
SMALLEST, LARGEST = 0.4, 8
# Standard errors from which a shift deserves a closer look, and from which it counts.
LIKELY, CERTAIN = 3, 6
# In pixels: how far the shift at an edge may be off for reasons of the scene's own.
SCATTER = 0.25
# In pixels: after a smaller step, another would change nothing that shows.
SETTLED = 0.2
WINDOW, RIM = 12, 4


class _Fit(NamedTuple):
    terms: Floats
    """In pixels: the shift is a x radius + b x radius cubed."""
    certainty: float
    """The shift over its standard error, two thirds of the way to the corners."""

    def shown(self, certainty: float, share: float = 1) -> bool:
        reach = abs(_basis(np.linspace(0, 1, 9)) @ self.terms).max()
        return bool(self.certainty > certainty and share * SMALLEST < reach < LARGEST)


def measure(plan: Plan) -> Magnification | None:
    """The magnification of red and blue, if the frame so far shows either beyond doubt."""
    meta, lattice = plan.meta, plan.lattice()
    if lattice is None or meta.cfa is None or not has_cell(meta.cfa):
        return None
    if min(lattice.side) < 3 * WINDOW:
        return None
    fits = [_Fit(np.zeros(2), 0)] * 2
    fits = [edges.fit(fit) for edges, fit in zip(_edges(lattice, meta, meta.cfa), fits)]
    if not any(fit.shown(LIKELY, 0.5) for fit in fits):
        return None
    both = _edges(plan.finer_lattice(), meta, meta.cfa)
    for _ in range(3):
        earlier, fits = fits, [edges.fit(fit) for edges, fit in zip(both, fits)]
        if max(abs(new.terms - old.terms).sum() for new, old in zip(fits, earlier)) < SETTLED:
            break
    if not any(fit.shown(CERTAIN) for fit in fits):
        return None
    shares = [fit.terms * fit.shown(LIKELY, 0) / (np.hypot(*meta.shape) / 2) for fit in fits]
    if abs(np.array(shares)).max() > 0.01:
        return None
    return Magnification(*((a, b) for a, b in np.round(shares, 7).tolist()))


class _Edges:
    """Small windows of a lattice, in each of which one colour is about a multiple of green."""

    def __init__(
        self, lattice: Lattice, meta: Metadata, mosaic: Floats, green: Floats, tile: Floats
    ) -> None:
        size = [-(-WINDOW // period) * period for period in tile.shape]
        starts = []
        for line, side, length in zip(lattice.grid, lattice.side, size):
            offsets = np.arange(RIM, side - RIM - length + 1, length)
            starts.append((np.arange(0, len(line), side)[:, None] + offsets).ravel())
        corners = np.stack(np.meshgrid(*starts, indexing="ij")).reshape(2, -1)
        sites = np.nonzero(Region.whole(tuple(size)).moved(RIM, RIM).grid.repeat(tile))
        at = corners[..., None] + np.array(sites)[:, None]
        values = _centred(mosaic[..., 0].take(at[0] * mosaic.shape[1] + at[1]))
        # The strongest edges tell nearly all.
        strength = (values**2).sum(1)
        chosen = strength >= arrays.median(strength)
        corners = corners[:, chosen]
        self.green, self.values, self.at = green, values[chosen], at[:, chosen].astype(np.float32)
        places = np.array(
            [
                from_centre(lattice.grid[axis][corners[axis]] + size[axis] / 2, axis, meta.shape)
                for axis in (0, 1)
            ]
        )
        radii = np.hypot(*places).clip(1e-9)
        self.basis, self.outward = _basis(radii), (places / radii)[..., None].astype(np.float32)
        squares = corners // np.c_[list(lattice.side)]
        self.square = squares[0] * lattice.squares.shape[1] + squares[1]

    def fit(self, earlier: _Fit) -> _Fit:
        """One Gauss-Newton step from an earlier fit."""
        assumed = self.basis @ earlier.terms
        step, precision = self._steps(assumed.astype(np.float32)[:, None])
        shifts, terms = assumed + step, earlier.terms
        variance = 1 / precision + SCATTER**2
        for scale in 8, 4, 4:
            residuals = shifts - self.basis @ terms
            weighted = self.basis.T / (variance + residuals**2 / scale)
            # Most lenses have a small cubic term.
            inverse = np.linalg.inv(weighted @ self.basis + np.diag([0.01, 10]))
            terms = inverse @ weighted @ shifts
        # The windows of a square err together.
        pulls = [
            np.bincount(self.square, pull) for pull in weighted * (shifts - self.basis @ terms)
        ]
        probe = _basis(np.array(2 / 3))
        error = np.sqrt(((probe @ inverse @ pulls) ** 2).sum() + probe @ inverse @ probe)
        return _Fit(terms, float(abs(probe @ terms) / error))

    def _steps(self, assumed: Floats) -> tuple[Floats, Floats]:
        """How much further out than assumed each window's colour lies, and 1 over its variance."""
        inner, outer = (
            _centred(arrays.remap(self.green, *self.at - (assumed + side) * self.outward)[..., 0])
            for side in (0.5, -0.5)
        )
        green, slope, values = (inner + outer) / 2, inner - outer, self.values
        gg, gs, ss, gv, sv, vv = (
            np.einsum("ij,ij->i", a, b).astype(float)
            for a, b in [
                (green, green),
                (green, slope),
                (slope, slope),
                (green, values),
                (slope, values),
                (values, values),
            ]
        )
        # The colour as `gain` x (green + step x slope), by least squares.
        gg = gg + 1e-12
        ss, sv = (ss - gs**2 / gg).clip(1e-12), sv - gs * gv / gg
        gain = ((gv - gs * sv / ss) / gg).clip(1e-6)
        unexplained = (vv - gv**2 / gg - sv**2 / ss).clip(1e-10)
        # Neighbouring samples err together, so a window is worth only a few.
        return (sv / ss / gain).clip(-LARGEST, LARGEST), 10 * gain**2 * ss / unexplained + 1e-9


def _edges(lattice: Lattice, meta: Metadata, cfa: CFA) -> list[_Edges]:
    """The windows of red, and those of blue."""
    mosaic = lattice.through([Compander().op, *filling(meta)])
    green = Executor(mosaic, [_green_alone(cfa)]).render(max(mosaic.shape))
    return [_Edges(lattice, meta, mosaic, green, cfa.masks[..., colour]) for colour in (0, 2)]


@cache
def _green_alone(cfa: CFA) -> CellFilter:
    """Interpolates green without the other colours, which would pull its edges to theirs."""
    cell, margin = cell_side(cfa), 3
    window = kriging.samples(cfa, *[range(-margin, cell + margin)] * 2)
    wanted, green = kriging.samples(cfa, range(cell), range(cell)), window[:, 2] == 1
    wanted[:, 2] = 1
    weights = np.zeros((len(window), len(wanted)), np.float32)
    weights[green] = kriging.solve(window[green], wanted).T
    return CellFilter(cfa, cell, weights)


def _basis(radii: Floats) -> Floats:
    return np.stack([radii, radii**3], -1)


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(1, keepdims=True))
