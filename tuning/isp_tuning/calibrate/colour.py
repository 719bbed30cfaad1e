"""White balance and a colour matrix, from a ColorChecker under each of some lights."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from isp import colour
from isp.arrays import Floats
from isp.config.camera import Camera, Illuminant
from isp.errors import InputError, SettingsError, unknown
from isp_tuning.calibrate import captures, chart
from isp_tuning.calibrate.captures import CameraSource, Capture, Result, Sources, rounded
from isp_tuning.metrics.cielab import lab

GREYS, WHITE = slice(19, 23), 18
DARKEST, WORST_MISFIT = 0.02, 0.15
LIGHTS = {"a": 2856, "tl84": 4000, "cwf": 4150, "d50": 5003, "d55": 5503, "d65": 6504, "d75": 7504}
OFF_DIAGONAL = ~np.eye(3, dtype=bool)


@dataclass(frozen=True)
class ChartFit:
    """The white balance and matrix fitted to one chart. Patches are shaped (24, 3)."""

    name: str
    temperature: float | None
    """The light's colour temperature in kelvins, if known."""
    corners: Floats
    """The chart's corners as x and y in pixels, shaped (4, 2)."""
    white_balance: Floats
    """Gains for red, green and blue, with green at 1."""
    ccm: Floats
    """The 3x3 matrix from white-balanced camera RGB to linear sRGB."""
    before: Floats
    """The patches in linear sRGB with white balance alone."""
    after: Floats
    """The patches with white balance and matrix."""
    reference: Floats
    """The patches' published colours in linear sRGB."""
    left_out: Floats
    """Each patch's CIEDE2000 under a fit that did not see it."""

    @property
    def errors(self) -> Floats:
        """Each patch's CIEDE2000 after the fit, shaped (24,)."""
        return chart.delta_e(self.after, lab(self.reference))


@dataclass(frozen=True)
class ColourResult(Result):
    """The colour calibration, with one fit for each chart."""

    fits: list[ChartFit]
    others: list[Illuminant]
    """The camera file's illuminants at other temperatures, which are kept."""

    @property
    def values(self) -> dict[str, Any]:
        own = [
            {"white_balance": rounded(f.white_balance), "ccm": _rows_of_one(f.ccm)}
            for f in self.fits
        ]
        if self.fits[0].temperature is None:
            return own[0] | {"illuminants": None}
        lights = [{"temperature": fit.temperature} | each for fit, each in zip(self.fits, own)]
        lights += [light.model_dump(mode="json") for light in self.others]
        # With one light it is the white balance. With several, each frame must find its own.
        balance = own[0]["white_balance"] if len(lights) == 1 else None
        return {
            "illuminants": sorted(lights, key=lambda x: x["temperature"]),
            "ccm": None,
            "white_balance": balance,
        }

    def summary(self) -> str:
        return "\n".join(
            f"{fit.name}: CIEDE2000 mean {fit.errors.mean():.2f}, worst {fit.errors.max():.2f}; "
            f"with each patch left out, mean {fit.left_out.mean():.2f}, "
            f"worst {fit.left_out.max():.2f}"
            for fit in self.fits
        )

    def plot(self) -> Figure:
        figure = Figure((13, 3.2 * len(self.fits)), layout="constrained")
        for fit, axes in zip(self.fits, figure.subplots(len(self.fits), 3, squeeze=False)):
            for own, when, patches in zip(axes, ("Before", "After"), (fit.before, fit.after)):
                cells = np.tile(patches[:, None, None], (1, 7, 7, 1))
                cells[:, 2:5, 2:5] = fit.reference[:, None, None]
                picture = cells.reshape(4, 6, 7, 7, 3).swapaxes(1, 2).reshape(28, 42, 3)
                own.imshow(colour.encode(picture).clip(0, 1))
                own.set(title=f"{when}, around the reference", xticks=[], yticks=[])
            axes[2].plot(
                range(1, 25),
                chart.delta_e(fit.before, lab(fit.reference)),
                "o",
                label="before",
            )
            axes[2].plot(range(1, 25), fit.errors, "s", label="after")
            axes[2].plot(range(1, 25), fit.left_out, "x", label="left out")
            axes[2].set_title(Path(fit.name).name, parse_math=False, fontsize="small")
            axes[2].set(xlabel="patch", ylabel="CIEDE2000", ylim=0)
            axes[2].legend()
        return figure


def calibrate(
    sources: Sources,
    camera: CameraSource = None,
    temperatures: list[float] | None = None,
    corners: ArrayLike | None = None,
    edition: str = "2014",
) -> ColourResult:
    """Fit a white balance and a colour matrix to each capture of a ColorChecker.

    Several charts need a temperature each, in kelvins or in the file's name, as in 3000k or d65.
    `corners` are the x and y of the four corners of the patches, on the sensor, in any order.
    """
    own = Camera.of(camera)
    frames = captures.load(sources, own)
    if edition not in chart.EDITIONS:
        raise SettingsError(unknown("chart edition", edition, chart.EDITIONS))
    if temperatures and len(temperatures) != len(frames):
        raise InputError(f"there are {len(temperatures)} temperatures for {len(frames)} captures")
    several = len(frames) > 1 or own.illuminants
    kelvins: list[float | None] = [*(temperatures or ())]
    kelvins = kelvins or [_temperature(frame) if several else None for frame in frames]
    fits = [_fit_chart(*each, corners, chart.reference(edition)) for each in zip(frames, kelvins)]
    return ColourResult(
        fits, [light for light in own.illuminants if light.temperature not in kelvins]
    )


def _temperature(capture: Capture) -> float:
    for word in re.split(r"[^a-z0-9]+", Path(capture.name).stem.lower()):
        if word in LIGHTS or re.fullmatch(r"\d{4,5}k", word):
            return LIGHTS.get(word) or int(word[:-1])
    raise capture.fault(
        "its light is unknown: give --temperature for each chart, or name it like 3000k"
    )


def _fit_chart(
    capture: Capture, kelvin: float | None, corners: ArrayLike | None, reference: Floats
) -> ChartFit:
    demosaic = {"demosaic": {"method": "bilinear", "denoise": 0}}
    rgb = capture.through(
        "black_level", "hdr_merge", "defects", "lens_shading", "block_gains", demosaic
    )
    if np.quantile(rgb[::4, ::4], 0.999) < DARKEST:
        raise capture.fault("it is too dark: expose it more")
    places = (
        chart.candidates(rgb) if corners is None else [np.reshape(corners, (4, 2)).astype(float)]
    )
    readings = (chart.read_patches(rgb, place) for place in places)
    samples, found = next((r for r in readings if chart.misfit(r[0]) < WORST_MISFIT), (None, None))
    unshaded = capture.through("black_level", "hdr_merge")
    if samples is None or found is None:
        if (unshaded > captures.CLIPPED).mean() > 0.05:
            raise capture.fault(
                "no ColorChecker was found, and much of it is clipped: expose it less"
            )
        raise capture.fault(
            "no ColorChecker "
            + ("was found: give --corners" if corners is None else "lies between the corners")
        )
    inside = chart.sample(unshaded, found)
    if clipped := np.flatnonzero((inside > captures.CLIPPED).mean(1) > 0.05).tolist():
        raise capture.fault(f"patch {clipped[0] + 1} of the chart is clipped: expose it less")
    patches, target = samples.mean(1, dtype=float), lab(reference)
    if patches[WHITE].max() < DARKEST:
        raise capture.fault("the chart is too dark: expose it more")
    start = np.r_[np.log(reference[GREYS].mean(0) / patches[GREYS].mean(0).clip(1e-6)), np.zeros(6)]
    best = _minimise(start, patches, target)
    left_out = [
        chart.delta_e(
            _render(
                _minimise(best, np.delete(patches, i, 0), np.delete(target, i, 0)),
                patches[i : i + 1],
            ),
            target[i],
        )[0]
        for i in range(len(patches))
    ]
    gains = np.exp(best[:3])
    return ChartFit(
        capture.name,
        kelvin,
        found,
        gains / gains[1],
        _matrix(best),
        patches * gains,
        _render(best, patches),
        reference,
        np.array(left_out),
    )


def _matrix(parameters: Floats) -> Floats:
    """Its rows sum to 1, so white stays white. The first three parameters are log gains."""
    matrix = np.zeros((*parameters.shape[:-1], 3, 3))
    matrix[..., OFF_DIAGONAL] = parameters[..., 3:]
    return np.asarray(matrix + (1 - matrix.sum(-1, keepdims=True)) * np.eye(3))


def _render(parameters: Floats, patches: Floats) -> Floats:
    return np.asarray(patches * np.exp(parameters[..., None, :3]) @ _matrix(parameters).mT)


def _minimise(start: Floats, patches: Floats, target: Floats) -> Floats:
    steps = 1e-6 * np.vstack([np.zeros(len(start)), np.eye(len(start))])

    def error_and_slope(parameters: Floats) -> tuple[float, Floats]:
        # Rounded off at zero, where the error has a cusp. All differences go in one call.
        errors = np.hypot(chart.delta_e(_render(parameters + steps, patches), target), 0.02).mean(1)
        return errors[0], (errors[1:] - errors[0]) / 1e-6

    return np.asarray(minimize(error_and_slope, start, jac=True, tol=1e-2).x)


def _rows_of_one(matrix: Floats) -> Any:
    short = np.round(matrix, 4)
    return rounded(short + np.diag(1 - short.sum(1)))
