"""Lens shading, and the gains of the photosites within a block, from an evenly lit white."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp.grid.fields import Mesh
from isp.grid.region import Region
from isp_tuning.calibrate import captures, plots
from isp_tuning.calibrate.captures import CameraSource, Capture, Result, Sources, rounded

NODES, SITE_NODES = 32, 6
DARKEST, ROUGHEST = 0.05, 0.04
# Photosites of one colour that differ by more are of two colours, or of two exposures.
MAX_IMBALANCE = 0.3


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
    cfa: CFA

    @property
    def values(self) -> dict[str, Any]:
        return {"shading": rounded(self.gains), "block_gains": rounded(self.block_gains)}

    def figures(self) -> dict[str, Any]:
        before, after = (float(abs(cells - 1).max()) for cells in (self.before, self.after))
        return {
            "highest_gain": float(self.gains.max()),
            "block_imbalance": float(abs(self.block_gains - 1).max()),
            "worst_cell_before": before,
            "worst_cell_after": after,
        }

    def summary(self) -> str:
        return (
            "gains up to {highest_gain:.2f}; photosites differ by up to {block_imbalance:.1%}; "
            "the worst cell goes from {worst_cell_before:.1%} to {worst_cell_after:.1%}"
        ).format_map(self.figures())

    def plot(self) -> Figure:
        figure = Figure((12, 8), layout="constrained")
        *rows, bottom = figure.subfigures(3, squeeze=False).flat
        # Each row has its own scale, since what is left is far smaller than the shading.
        for row, when, cells in zip(rows, ("before", "after"), (self.before, self.after)):
            axes, reach = row.subplots(1, 3), 100 * abs(cells - 1).max()
            for own, name, plane in zip(axes, plots.COLOUR_NAMES, np.moveaxis(cells, -1, 0)):
                shown = own.imshow(100 * (plane - 1), "RdBu_r", vmin=-reach, vmax=reach)
                own.set(title=f"{name}, {when}", xticks=[], yticks=[])
            row.colorbar(shown, ax=axes, label="% from the mean")
        sites = bottom.subplots()
        plots.sites(sites, self.cfa, 100 * (self.block_gains.mean((0, 1)) - 1))
        sites.set(title="Mean gain of each photosite", ylabel="%")
        return figure


def calibrate(sources: Sources, camera: CameraSource = None) -> ShadingResult:
    """Fit lens shading and block gains to the mean of one or more flat fields."""
    flats = captures.load(sources, camera)
    cfa, mosaic = flats[0].cfa, np.asarray(sum(map(_checked, flats)) / len(flats))
    gains: Any = 1
    sites, centres = captures.site_means(mosaic, cfa.period, 4 * NODES)
    # A colour's sites lie off the centre of a cell. The second round takes up what that leaves.
    for _ in range(2):
        gains = gains * _fit(1 / captures.colour_means(sites, cfa), centres, NODES, order=3)
        gains /= gains.reshape(-1, 3)[gains[..., 1].argmin()]
        mesh = Mesh.spanning(gains[None, None], (len(mosaic), mosaic.shape[1])).on_sites(cfa)
        even = mosaic * mesh.at(Region(0, 0, *mosaic.shape).grid)[..., 0]
        sites = captures.site_means(even, cfa.period, 4 * NODES)[0]
    block_gains = _fit(
        captures.colour_means(sites, cfa)[..., cfa.tile] / sites, centres, SITE_NODES, order=2
    )
    present = flats[0].frame.meta.sensor.defects.mask(cfa).tile[..., 0] == 0
    if (imbalance := abs(block_gains.mean((0, 1)) - 1)[present].max()) > MAX_IMBALANCE:
        raise flats[0].fault(
            f"under the CFA {cfa}, photosites of one colour differ by {imbalance:.0%}: "
            "correct the cfa, or give the sensor's exposures or missing sites"
        )
    before, after = _relative(mosaic, cfa), _relative(even, cfa)
    return ShadingResult(gains, block_gains, before, after, cfa, notes=captures.notes_of(flats))


def _checked(flat: Capture) -> Floats:
    # Where the crosstalk is not calibrated, the block gains take up its pattern.
    leak = ["crosstalk"] if flat.frame.meta.flaws.crosstalk else []
    mosaic = flat.through("black_level", "hdr_merge", "defects", *leak)
    if (share := (mosaic > captures.CLIPPED).mean()) > 0.002:
        raise flat.fault(f"it is clipped ({share:.1%} of the samples): expose it less")
    sites = captures.site_means(mosaic, flat.cfa.period, 24)[0]
    cells = captures.colour_means(sites, flat.cfa)
    if cells.max() < DARKEST or cells.min() < 0.002:
        raise flat.fault(f"it is too dark ({cells.max():.1%} of white at most): expose it more")
    if not is_smooth(cells):
        raise flat.fault("it is not a flat field: it shows detail or uneven light")
    return mosaic


def is_smooth(cells: Floats) -> bool:
    """Return whether a low polynomial follows the cells, as it does shading and no scene."""
    powers = (np.vander(np.linspace(-1, 1, n), min(7, n - 1)) for n in cells.shape[:2])
    down, across = (terms @ np.linalg.pinv(terms) for terms in powers)
    rough = np.log(cells) - _separable(down, across, np.log(cells))
    return bool(np.quantile(abs(rough), 0.99) <= ROUGHEST)


def _relative(mosaic: Floats, cfa: CFA) -> Floats:
    cells = captures.colour_means(captures.site_means(mosaic, cfa.period, 2 * NODES)[0], cfa)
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
