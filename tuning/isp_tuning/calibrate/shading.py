"""Lens shading, and the gains of the photosites within a block, from an evenly lit white."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp.grid.fields import Mesh
from isp.grid.region import Region
from isp_tuning.calibrate import captures
from isp_tuning.calibrate.captures import CameraSource, Capture, Result, Sources, rounded

NODES, SITE_NODES = 32, 6
DARKEST, ROUGHEST = 0.05, 0.04


@dataclass(frozen=True)
class ShadingResult(Result):
    """The lens shading and block gains measured in flat fields."""

    gains: Floats
    """RGB gains from edge to edge, shaped (node rows, node columns, 3): 1 where it is brightest."""
    block_gains: Floats
    """Each photosite's gain, shaped (node rows, node columns, tile rows, tile columns)."""
    before: Floats
    """The flat field over each colour's mean, shaped (cell rows, cell columns, 3)."""
    after: Floats
    """The same with `gains` applied."""

    @property
    def values(self) -> dict[str, Any]:
        return {"shading": rounded(self.gains), "block_gains": rounded(self.block_gains)}

    def summary(self) -> str:
        before, after = (abs(cells - 1).max() for cells in (self.before, self.after))
        return (
            f"gains up to {self.gains.max():.2f}; photosites differ by up to "
            f"{abs(self.block_gains - 1).max():.1%}; "
            f"the worst cell goes from {before:.1%} to {after:.1%}"
        )

    def plot(self) -> Figure:
        figure, reach = Figure((12, 5), layout="constrained"), abs(self.before - 1).max()
        rows = figure.subplots(2, 3)
        for axes, when, cells in zip(rows, ("before", "after"), (self.before, self.after)):
            for colour, (own, name) in enumerate(zip(axes, ("red", "green", "blue"))):
                shown = own.imshow(cells[..., colour], "RdBu_r", vmin=1 - reach, vmax=1 + reach)
                own.set(title=f"{name}, {when}", xticks=[], yticks=[])
        figure.colorbar(shown, ax=rows, label="over the mean")
        return figure


def calibrate(sources: Sources, camera: CameraSource = None) -> ShadingResult:
    """Fit lens shading and block gains to the mean of one or more flat fields."""
    flats = captures.load(sources, camera)
    cfa, mosaic = flats[0].cfa, np.asarray(sum(map(_checked, flats)) / len(flats))
    gains: Any = 1
    sites, centres = captures.site_means(mosaic, cfa, 4 * NODES)
    # A colour's sites lie off the centre of a cell. The second round takes up what that leaves.
    for _ in range(2):
        gains = gains * _fit(1 / captures.colour_means(sites, cfa), centres, NODES, order=3)
        gains /= gains.reshape(-1, 3)[gains[..., 1].argmin()]
        mesh = Mesh.spanning(gains[None, None], (len(mosaic), mosaic.shape[1])).on_sites(cfa)
        even = mosaic * mesh.at(Region(0, 0, *mosaic.shape).grid)[..., 0]
        sites = captures.site_means(even, cfa, 4 * NODES)[0]
    block_gains = _fit(
        captures.colour_means(sites, cfa)[..., cfa.tile] / sites, centres, SITE_NODES, order=2
    )
    return ShadingResult(gains, block_gains, _relative(mosaic, cfa), _relative(even, cfa))


def _checked(flat: Capture) -> Floats:
    mosaic = flat.through("black_level", "hdr_merge", "defects")
    if (share := (mosaic > captures.CLIPPED).mean()) > 0.002:
        raise flat.fault(f"it is clipped ({share:.1%} of the samples): expose it less")
    sites, centres = captures.site_means(mosaic, flat.cfa, 24)
    cells = captures.colour_means(sites, flat.cfa)
    if cells.max() < DARKEST or cells.min() < 0.002:
        raise flat.fault(f"it is too dark ({cells.max():.1%} of white at most): expose it more")
    # A lens shades smoothly, as a low polynomial does. A scene does not.
    down, across = (np.vander(2 * line - 1, min(7, len(line) - 1)) for line in centres)
    rough = np.log(cells) - _separable(
        down @ np.linalg.pinv(down), across @ np.linalg.pinv(across), np.log(cells)
    )
    if np.quantile(abs(rough), 0.99) > ROUGHEST:
        raise flat.fault("it is not a flat field: it shows detail or uneven light")
    return mosaic


def _relative(mosaic: Floats, cfa: CFA) -> Floats:
    cells = captures.colour_means(captures.site_means(mosaic, cfa, 2 * NODES)[0], cfa)
    return np.asarray(cells / cells.mean((0, 1)))


def _fit(cells: Floats, centres: list[Floats], most: int, order: int) -> Floats:
    """Nodes whose bilinear interpolation follows the cells, but not their noise.

    Differences of `order` are penalised, by as much as generalised cross-validation finds best.
    """
    tents = []
    for line in centres:
        count = int(np.clip(round(most * len(line) / max(map(len, centres))), 2, len(line) // 2))
        tents.append((1 - abs(line[:, None] * (count - 1) - np.arange(count))).clip(0))
    bends = [np.diff(np.eye(tent.shape[1]), order, axis=0) for tent in tents]
    fits = []
    for stiffness in np.geomspace(1e-3, 1e4, 15):
        solvers = [
            np.linalg.solve(t.T @ t + stiffness * b.T @ b, t.T) for t, b in zip(tents, bends)
        ]
        nodes = _separable(solvers[0], solvers[1], cells)
        used = np.prod(
            [np.trace(solver @ tent) / len(tent) for solver, tent in zip(solvers, tents)]
        )
        error = np.square(_separable(tents[0], tents[1], nodes) / cells - 1).mean()
        fits.append((error / (1 - 1.4 * used) ** 2, nodes))
    return min(fits, key=lambda fit: fit[0])[1]


def _separable(down: Floats, across: Floats, cells: Floats) -> Floats:
    return np.asarray(np.einsum("iy,jx,yx...->ij...", down, across, cells, optimize=True))
