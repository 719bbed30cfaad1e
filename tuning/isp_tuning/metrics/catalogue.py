"""What each measure means, in which unit, and which way is better. Others plug in."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isp.arrays import Floats
from isp.config import code
from isp.config.registry import Registry
from isp.errors import SettingsError

PLUG_INS = Registry("isp.measures", "measure")


class Measure(NamedTuple):
    """How a figure is labelled and read."""

    label: str
    digits: int
    higher_is_better: bool = False
    unit: str = ""
    meaning: str = ""
    agreement: float | None = None
    """For a measure with no truth: the share of trials in which it ranked two sides as PSNR did.
    docs/comparing.md gives the trials."""

    @property
    def title(self) -> str:
        """The label with its unit."""
        return f"{self.label}, {self.unit}" if self.unit else self.label

    @property
    def better(self) -> str:
        """`higher` or `lower`."""
        return "higher" if self.higher_is_better else "lower"

    def text(self, value: float) -> str:
        """The value with the measure's digits."""
        return f"{value:z.{self.digits}f}"


WITH_TRUTH = {
    "psnr": Measure("PSNR", 2, True, "dB", "the error against the truth, in 8-bit sRGB"),
    "ssim": Measure("SSIM", 4, True, "", "the likeness of local structure to the truth's, up to 1"),
    "ciede2000": Measure("CIEDE2000", 3, False, "", "the colour error. About 1 is just visible"),
    "false_colour": Measure("false colour", 3, False, "a*b*", "the error in colour alone"),
    "lpips": Measure("LPIPS", 4, False, "", "the distance from the truth as a network sees it"),
    "bayer_psnr": Measure("Bayer PSNR", 2, True, "dB", "the error against the true Bayer mosaic"),
    "kld": Measure("KLD", 4, False, "", "how far the mosaic's histograms lie from the true ones"),
}
WITHOUT_TRUTH = {
    "withheld": Measure(
        "withheld samples",
        2,
        True,
        "dB",
        "how well the side predicts samples of the raw that it was not shown. Neither blur nor "
        "leftover noise wins it",
        agreement=0.88,
    ),
    "niqe": Measure(
        "NIQE",
        2,
        meaning="the distance from the statistics of good photographs. They were fitted on isp's "
        "training tiles, so it is not comparable with published figures",
        agreement=0.74,
    ),
    "stray_colour": Measure(
        "stray colour",
        3,
        unit="a*b*",
        meaning="specks and fringes of colour in neutral parts. Real colour detail counts too",
        agreement=0.34,
    ),
    "cfa_energy": Measure(
        "CFA pattern",
        3,
        unit="8-bit codes",
        meaning="what still repeats with the CFA's period",
        agreement=0.29,
    ),
    "noise": Measure(
        "leftover noise",
        3,
        unit="8-bit codes",
        meaning="the deviation in the flattest parts. Blur lowers it",
        agreement=0.33,
    ),
    "colour_shift": Measure(
        "colour shift",
        2,
        unit="%",
        meaning="how far demosaicking moves the mean colour from the raw's own",
        agreement=0.65,
    ),
}
COSTS = {
    "seconds": Measure("time", 3, False, "s", "to develop one input on the machine that ran this"),
    "peak_megabytes": Measure("peak memory", 0, False, "MB", "of a process, on the largest input"),
}
ON_CHARTS = {
    "mtf50": Measure(
        "MTF50", 3, True, "cycles/pixel", "the finest detail that keeps half its contrast"
    ),
    "zone_plate_colour": Measure(
        "zone plate colour", 1, False, "8-bit codes", "colour on grey rings, which have none"
    ),
}
MEASURES = WITH_TRUTH | WITHOUT_TRUTH | COSTS | ON_CHARTS


class PluggedMeasure(NamedTuple):
    """A function from a picture in sRGB, float32 within 0 to 1 and (rows, columns, 3), to a number.

    Lower is better, unless the function has a true attribute `higher_is_better`.
    """

    name: str
    function: Callable[[Floats], float]

    @classmethod
    def load(cls, name: str) -> PluggedMeasure:
        """By its entry point in `isp.measures`, or as `module:function`."""
        if Path(name).name in MEASURES:
            raise SettingsError(f"{name} is a measure of isp's own, and needs no --measure")
        function = code.load_function(name) if code.is_reference(name) else PLUG_INS.load(name)
        return cls(Path(name).name, function)

    @property
    def measure(self) -> Measure:
        """Its description, whose meaning is the first line of the function's docstring."""
        meaning = (self.function.__doc__ or "a plug-in").strip().partition("\n")[0].rstrip(".")
        higher = bool(getattr(self.function, "higher_is_better", False))
        return Measure(self.name, 4, higher, meaning=meaning)

    def __call__(self, picture: np.ndarray) -> float:
        """The figure of a picture in 8-bit sRGB."""
        try:
            value = float(self.function(picture / np.float32(255)))
        except Exception as error:  # the user's code may raise anything
            raise SettingsError(f"the measure {self.name} failed: {code.failure(error)}") from error
        if not np.isfinite(value):
            raise SettingsError(f"the measure {self.name} returned {value}")
        return value
