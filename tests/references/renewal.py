"""Replaces the reference pictures that no longer match, and draws what changed."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from references import comparison


def renew(cases, sheet):
    """Prints each change, and draws them into the file `sheet`. What matches is left as it is."""
    changes = []
    with TemporaryDirectory() as folder:
        for name, case in cases.items():
            old, new = comparison.stored(name), case.render(Path(folder))
            if reason := comparison.mismatch(new, old):
                Image.fromarray(new).save(comparison.PICTURES / f"{name}.png", optimize=True)
                changes.append((name, old, new))
                print(f"{name}: {reason}")
    for path in comparison.PICTURES.glob("*.png"):
        if path.stem not in cases:
            path.unlink()
            print(f"{path.stem}: removed, since it has no case")
    print(f"{len(changes)} of {len(cases)} pictures renewed")
    if changes:
        _draw(changes, sheet)
        print(f"before, after and their difference: {sheet}")


def _draw(changes, sheet):
    figure = Figure((10, 2.5 * len(changes)), layout="constrained")
    for row, (name, old, new) in zip(figure.subplots(len(changes), 3, squeeze=False), changes):
        row[1].imshow(new)
        if np.shape(old) == new.shape:
            row[0].imshow(old)
            figure.colorbar(row[2].imshow(comparison.delta_e(new, old), "magma", vmin=0))
        for axes, title in zip(row, (f"{name}, before", "after", "delta E")):
            axes.set_title(title)
            axes.set_axis_off()
    sheet.parent.mkdir(exist_ok=True)
    figure.savefig(sheet)
