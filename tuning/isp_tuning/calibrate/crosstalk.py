"""The leak of light between photosites, from captures of colourful scenes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isp.arrays import Floats
from isp_tuning.calibrate import captures
from isp_tuning.calibrate.captures import CameraSource, Result, Sources, rounded

TERMS = ("leak down", "leak across", "slant")


@dataclass(frozen=True)
class CrosstalkResult(Result):
    """The crosstalk that several captures agree on."""

    found: Floats
    """The leak down, the leak across and the slant, of each capture that shows any."""

    @property
    def values(self) -> dict[str, Any]:
        *leak, slant = rounded(np.median(self.found, 0))
        return {"crosstalk": {"leak": leak, "slant": slant}}

    def summary(self) -> str:
        shares = zip(TERMS, np.median(self.found, 0))
        return ", ".join(f"{name} {share:.1%}" for name, share in shares)

    def plot(self) -> Figure:
        figure = Figure((6, 4.5), layout="constrained")
        axes = figure.subplots()
        axes.bar(TERMS, 100 * np.median(self.found, 0), color="lightgrey")
        axes.plot(TERMS, 100 * self.found.T, "o", color="black")
        axes.set(title="Crosstalk, with a dot for each capture", ylabel="% of a photosite's light")
        return figure


def calibrate(sources: Sources, camera: CameraSource = None) -> CrosstalkResult:
    """Measure crosstalk in one or more captures with smooth areas of several strong colours."""
    found, notes = captures.flaws_of(
        captures.load(sources, camera),
        ["crosstalk"],
        "it shows no crosstalk, which takes smooth areas of several strong colours",
        # The gains from a flat field hold the pattern that is to be measured.
        block_gains=None,
    )
    return CrosstalkResult(found, notes=notes)
