"""White balance and a colour matrix, from a ColorChecker under each of some lights."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from isp.arrays import Floats
from isp.config.camera import Camera, Illuminant
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.grid.region import Shape
from isp.model.frame import Frame
from isp_tuning.calibrate import captures, chart, matrix_fit, plots
from isp_tuning.calibrate.captures import CameraSource, Capture, Result, Sources, rounded
from isp_tuning.metrics.cielab import lab
from isp_tuning.pictures.thumbnails import reduced

DARKEST = 0.02
# What flare or a wrong black level may add, as a share of white, before a note and a refusal.
DOUBTFUL_VEIL, MAX_VEIL = 0.02, 0.04
LIGHTS = {"a": 2856, "tl84": 4000, "cwf": 4150, "d50": 5003, "d55": 5503, "d65": 6504, "d75": 7504}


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
    light: Floats
    """The light on each patch over its mean, shaped (24,). `before` and `after` are without it."""
    veil: float
    """What flare or a wrong black level adds to every patch, as a share of white."""
    swapped: bool
    """Whether the CFA had red and blue the wrong way round. The fit is for the right way."""
    picture: Floats
    """The capture, reduced and white-balanced."""
    shape: Shape
    """The capture's rows and columns."""

    @property
    def errors(self) -> Floats:
        """Each patch's CIEDE2000 after the fit, shaped (24,)."""
        return chart.delta_e(self.after, lab(self.reference))

    def figures(self) -> dict[str, Any]:
        """Return the errors, in CIEDE2000, and where the chart lay, as plain data."""
        return {
            "name": self.name,
            "mean": float(self.errors.mean()),
            "worst": float(self.errors.max()),
            "worst_patch": chart.patch_name(int(self.errors.argmax())),
            "left_out_mean": float(self.left_out.mean()),
            "left_out_worst": float(self.left_out.max()),
            "light_range": float(self.light.max() / self.light.min() - 1),
            "corners": rounded(self.corners, 1),
        }

    def summary(self) -> str:
        """Describe the errors in one line."""
        text = (
            "{name}: CIEDE2000 mean {mean:.2f}, worst {worst:.2f} (patch {worst_patch}); "
            "with each patch left out, mean {left_out_mean:.2f}, worst {left_out_worst:.2f}"
        )
        if np.ptp(self.light):
            text += "; the light varies by {light_range:.0%} across the chart, and was evened out"
        return text.format_map(self.figures())


@dataclass(frozen=True)
class ColourResult(Result):
    """The colour calibration, with one fit for each chart."""

    fits: list[ChartFit]
    others: list[Illuminant]
    """The camera file's illuminants at other temperatures, which are kept."""
    reordered: dict[str, Any] = field(default_factory=dict)
    """Where red and blue were swapped: the right `cfa`, and the keys that must follow it."""

    @property
    def values(self) -> dict[str, Any]:
        return self.reordered | self._colour_values()

    def _colour_values(self) -> dict[str, Any]:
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

    def figures(self) -> dict[str, Any]:
        return {"charts": [fit.figures() for fit in self.fits]}

    def summary(self) -> str:
        return "\n".join(fit.summary() for fit in self.fits)

    def plot(self) -> Figure:
        figure = Figure((13, 8 * len(self.fits)), layout="constrained")
        for fit, part in zip(self.fits, figure.subfigures(len(self.fits), squeeze=False).flat):
            part.suptitle(Path(fit.name).name, parse_math=False)
            axes = part.subplot_mosaic([["read", "before", "after"], ["light", "errors", "errors"]])
            plots.sampled_patches(axes["read"], fit.picture, fit.shape, fit.corners)
            plots.swatches(axes["before"], fit.before, fit.reference, "Before")
            plots.swatches(axes["after"], fit.after, fit.reference, "After")
            light = 100 * (fit.light.reshape(chart.ROWS, chart.COLUMNS) - 1)
            reach = max(float(abs(light).max()), 5)
            shown = axes["light"].imshow(light, "RdBu_r", vmin=-reach, vmax=reach)
            axes["light"].set(title="Light on each patch" if light.any() else "The light is even")
            axes["light"].set(xticks=[], yticks=[], anchor="N")
            scale = axes["light"].inset_axes((0, -0.12, 1, 0.06))
            part.colorbar(shown, scale, label="% from the mean", orientation="horizontal")
            plots.patch_errors(axes["errors"], fit.errors, fit.reference)
            axes["errors"].plot(fit.left_out, "kx", label="with that patch left out of the fit")
            before = chart.delta_e(fit.before, lab(fit.reference)).mean()
            axes["errors"].set_title(f"Mean {fit.errors.mean():.2f}, from {before:.2f}")
            axes["errors"].set_ylim(0, 1.2 * max(fit.left_out.max(), fit.errors.max()))
            axes["errors"].legend(loc="upper left")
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
    If the chart shows that the CFA has red and blue swapped, the result corrects the CFA too.
    """
    own = Camera.of(camera)
    frames = captures.load(sources, own)
    reference = chart.reference(edition)
    if temperatures and len(temperatures) != len(frames):
        raise InputError(f"there are {len(temperatures)} temperatures for {len(frames)} captures")
    several = len(frames) > 1 or own.illuminants
    kelvins: list[float | None] = [*(temperatures or ())]
    kelvins = kelvins or [_temperature(frame) if several else None for frame in frames]
    fits = [_fit_chart(*each, corners, reference) for each in zip(frames, kelvins)]
    others = [light for light in own.illuminants if light.temperature not in kelvins]
    notes = list(captures.notes_of(frames))
    notes += [f"{f.name}: {_describe_veil(f.veil)}" for f in fits if abs(f.veil) > DOUBTFUL_VEIL]
    if len({fit.swapped for fit in fits}) > 1:
        raise InputError("red and blue are swapped in only some of the captures")
    reordered = _with_red_and_blue_swapped(own, frames[0].cfa) if fits[0].swapped else {}
    if reordered:
        notes.append(
            f"the chart shows that red and blue were swapped: the CFA is {reordered['cfa']}, not "
            f"{frames[0].cfa}"
            + ". The shading's red and blue are swapped with it: if it was imported, repeat that"
            * ("shading" in reordered)
        )
    return ColourResult(fits, others, reordered, notes=tuple(notes))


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
    rgb, found = _find_chart(capture, corners)
    patches = chart.sample(rgb, found).mean(1, dtype=float)
    if patches[chart.WHITE].max() < DARKEST:
        raise capture.fault("the chart is too dark: expose it more")
    swapped = matrix_fit.red_and_blue_are_swapped(patches)
    order = slice(None, None, -1 if swapped else 1)
    fit = matrix_fit.fit(patches[:, order], reference)
    balanced = patches[:, order] * fit.gains / fit.light[:, None]
    # The greys would reach 0 with their reflectance, but for flare or a wrong black level.
    greys = patches[chart.NEUTRALS, 1] / fit.light[chart.NEUTRALS]
    slope, offset = np.polyfit(reference[chart.NEUTRALS, 1], greys, 1, w=greys.clip(1e-6) ** -0.5)
    if abs(offset / slope) > MAX_VEIL:
        raise capture.fault(_describe_veil(float(offset / slope)))
    return ChartFit(
        name=capture.name,
        temperature=kelvin,
        corners=found,
        white_balance=fit.gains / fit.gains[1],
        ccm=fit.matrix,
        before=balanced,
        after=balanced @ fit.matrix.T,
        reference=reference,
        left_out=fit.left_out,
        light=fit.light,
        veil=float(offset / slope),
        swapped=swapped,
        picture=reduced(rgb)[..., order] * fit.gains,
        shape=capture.frame.meta.shape,
    )


def _find_chart(capture: Capture, corners: ArrayLike | None) -> tuple[Floats, Floats]:
    """The capture in camera RGB, and the corners of its chart, which is not clipped."""
    rgb = _camera_rgb(capture)
    if np.quantile(rgb[::4, ::4], 0.999) < DARKEST:
        raise capture.fault("it is too dark: expose it more")
    found, unshaded = _locate(rgb, corners), capture.through("black_level", "hdr_merge")
    if found is None:
        other = capture.cfa.shifted(0, capture.cfa.block or 0)
        frame = Frame(capture.frame.pixels, capture.frame.meta.retagged(other, "user"))
        if _locate(_camera_rgb(Capture(capture.name, frame, other)), corners) is not None:
            raise capture.fault(
                f"its chart has its greens elsewhere than {capture.cfa}: correct the cfa"
            )
        if (unshaded > captures.CLIPPED).mean() > 0.05:
            raise capture.fault(
                "no ColorChecker was found, and much of it is clipped: expose it less"
            )
        raise capture.fault(chart.absence(corners))
    inside = chart.sample(unshaded, found)
    if clipped := np.flatnonzero((inside > captures.CLIPPED).mean(1) > 0.05).tolist():
        raise capture.fault(f"patch {clipped[0] + 1} of the chart is clipped: expose it less")
    return rgb, found


def _camera_rgb(capture: Capture) -> Floats:
    demosaic = {"demosaic": {"method": "bilinear", "denoise": 0}}
    return capture.through(
        "black_level", "hdr_merge", "defects", "lens_shading", "block_gains", demosaic
    )


def _locate(rgb: Floats, corners: ArrayLike | None) -> Floats | None:
    found = chart.locate(rgb, corners)
    if found is None and corners is None:  # the detector goes by the colours, which may be swapped
        return chart.locate(np.ascontiguousarray(rgb[..., ::-1]))
    return found


def _with_red_and_blue_swapped(camera: Camera, cfa: CFA) -> dict[str, Any]:
    """The keys that give each photosite the other name, and leave it the values that it had."""
    values: dict[str, Any] = {"cfa": str(CFA.from_tile(2 - cfa.tile))}
    if camera.shading:
        values["shading"] = np.flip(camera.shading, -1).tolist()
    if np.shape(camera.black_level or 0) == (3,):
        values["black_level"] = np.flip(camera.black_level or 0).tolist()
    return values


def _describe_veil(veil: float) -> str:
    return (
        f"its greys put black at {veil:+.1%} of white, which no matrix can mend: check black_level"
        + ", and keep glare off the chart" * (veil > 0)
    )


def _rows_of_one(matrix: Floats) -> Any:
    short = np.round(matrix, 4)
    return rounded(short + np.diag(1 - short.sum(1)))
