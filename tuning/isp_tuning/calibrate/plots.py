"""Parts that the plots of calibrations and measurements share."""

import numpy as np
from matplotlib.axes import Axes

from isp import colour
from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp_tuning.calibrate import captures, chart

INKS = ("tab:red", "tab:green", "tab:blue")
COLOUR_NAMES = ("red", "green", "blue")


def sites(axes: Axes, cfa: CFA, values: Floats) -> None:
    """Plot a value for each named site of the tile, on an axis around those values.

    The axis spans at least 1, so that sites which agree look so.
    """
    order = np.argsort(cfa.tile.ravel(), stable=True)
    names = np.array(captures.site_names(cfa))[order]
    axes.scatter(names, values.ravel()[order], c=np.array(INKS)[cfa.tile.ravel()[order]])
    axes.tick_params("x", labelrotation=90 * (len(names) > 4), labelsize=min(10, 420 / len(names)))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_xlabel("site" if cfa.block == 1 else "site, with its row and column in the tile")
    middle, reach = (values.min() + values.max()) / 2, max(0.7 * float(np.ptp(values)), 0.5)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(middle - reach, middle + reach))
    axes.grid(axis="y", alpha=0.3)


def sampled_patches(axes: Axes, picture: Floats, shape: tuple[int, ...], corners: Floats) -> None:
    """Show a reduced linear RGB `picture` of a frame of `shape`, and where the patches are read."""
    extent = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
    axes.imshow(colour.encode(picture.clip(0, 1)).clip(0, 1), extent=extent)
    for number, square in enumerate(chart.sampled_squares(corners), 1):
        ink = "black" if number in (2, 6, 11, 12, 16, 19, 20, 21) else "white"
        axes.fill(*square.T, fill=False, color=ink, linewidth=0.7)
        x, y = square.mean(0)
        axes.text(x, y, str(number), color=ink, size=6, ha="center", va="center")
    margin = 0.15 * np.ptp(corners, 0).max()
    left, top = np.maximum(corners.min(0) - margin, 0)
    right, bottom = np.minimum(corners.max(0) + margin, shape[1::-1])
    axes.set(title="Where the patches were read", xlim=(left, right), ylim=(bottom, top))


def swatches(axes: Axes, patches: Floats, reference: Floats, title: str) -> None:
    """Show 24 linear sRGB patches, each around its reference colour."""
    cells = np.tile(patches[:, None, None], (1, 7, 7, 1))
    cells[:, 2:5, 2:5] = reference[:, None, None]
    picture = cells.reshape(4, 6, 7, 7, 3).swapaxes(1, 2).reshape(28, 42, 3)
    axes.imshow(colour.encode(picture).clip(0, 1))
    axes.set(title=f"{title}, around the reference", xticks=[], yticks=[])


def patch_errors(axes: Axes, errors: Floats, reference: Floats) -> None:
    """Plot a bar of CIEDE2000 for each named patch, in its colour."""
    names = [chart.patch_name(index) for index in range(len(errors))]
    axes.bar(names, errors, color=colour.encode(reference).clip(0, 1), edgecolor="grey")
    axes.tick_params("x", labelrotation=90, labelsize=8)
    axes.set(ylabel="CIEDE2000", xmargin=0.01)
