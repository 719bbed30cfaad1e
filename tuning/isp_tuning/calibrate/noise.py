"""Shot and read noise, from captures with flat areas at several levels, and a dark frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import nnls

from isp.arrays import Floats
from isp.config.camera import Camera, NoiseAtGain
from isp.errors import InputError
from isp_stages.estimation.noise import QUANTILE, SHARE, like_sites
from isp_tuning.calibrate import captures
from isp_tuning.calibrate.captures import CameraSource, Capture, Result, Sources

# A square with this many times the variance that the line gives holds an edge or a hot pixel.
OUTLIER = 2.5
BINS = 24
# How far the black level may be off, as a share of white.
BLACK_TOLERANCE = 0.002


@dataclass(frozen=True)
class NoiseFit:
    """The noise at one sensor gain: variance is `shot` x signal + `read`, with white at 1."""

    gain: float | None
    """The sensor's gain, where ISO 100 is 1, if known."""
    shot: float
    read: float
    levels: Floats
    """The signal levels at which `variances` were measured."""
    variances: Floats
    before: tuple[float, float] | None
    """Green's shot and read terms before calibrating, if any were known."""


@dataclass(frozen=True)
class NoiseResult(Result):
    """The noise calibration, with one fit for each sensor gain."""

    fits: list[NoiseFit]
    others: list[NoiseAtGain]
    """The camera file's noise at other gains, which is kept."""

    @property
    def values(self) -> dict[str, Any]:
        terms = [
            {"gain": f.gain, "shot": float(f"{f.shot:.4g}"), "read": float(f"{f.read:.4g}")}
            for f in self.fits
        ]
        if self.fits[0].gain is None:
            return {"noise": {key: terms[0][key] for key in ("shot", "read")}}
        every: list[Any] = terms + [other.model_dump(mode="json") for other in self.others]
        return {"noise": sorted(every, key=lambda entry: entry["gain"])}

    def summary(self) -> str:
        return "\n".join(
            f"{f'gain {fit.gain:g}: ' if fit.gain else ''}shot {fit.shot:.3g}, read {fit.read:.3g}"
            for fit in self.fits
        )

    def plot(self) -> Figure:
        figure = Figure((7, 5), layout="constrained")
        axes, x = figure.subplots(), np.geomspace(1e-4, 1, 100)
        for index, fit in enumerate(self.fits):
            name, shade = f", gain {fit.gain:g}" if fit.gain else "", f"C{index}"
            axes.loglog(
                fit.levels.clip(1e-4), fit.variances, "o", color=shade, label=f"measured{name}"
            )
            axes.loglog(x, fit.shot * x + fit.read, color=shade, label=f"fitted{name}")
            if fit.before:
                axes.loglog(
                    x, fit.before[0] * x + fit.before[1], ":", color=shade, label=f"before{name}"
                )
        axes.set(title="Noise by level", xlabel="signal, with white at 1", ylabel="variance")
        axes.legend()
        return figure


def calibrate(
    sources: Sources, camera: CameraSource = None, gains: list[float] | None = None
) -> NoiseResult:
    """Fit shot and read noise at each sensor gain.

    `gains` holds one gain for all captures, or one for each. Default: ISO / 100, if known.
    """
    own = Camera.of(camera)
    frames = captures.load(sources, own)
    if gains and len(gains) not in (1, len(frames)):
        raise InputError(f"there are {len(gains)} gains for {len(frames)} captures")
    groups: dict[float | None, list[Capture]] = {}
    for index, capture in enumerate(frames):
        gain = (
            gains[index % len(gains)]
            if gains
            else own.gain or capture.frame.meta.capture.sensor_gain
        )
        groups.setdefault(gain, []).append(capture)
    listed = own.noise if isinstance(own.noise, list) else []
    if None in groups and (len(groups) > 1 or listed):
        raise groups[None][0].fault("its gain is unknown, while others are known: give --gain")
    fits = [_fit(gain, group) for gain, group in groups.items()]
    others = [terms for terms in listed if terms.gain not in groups]
    notes = captures.notes_of(frames)
    for fit in fits:
        # Where shot noise swamps it at every level, a slight error of black moves it manyfold.
        if fit.levels.min() > BLACK_TOLERANCE and fit.shot * fit.levels.min() > fit.read:
            at_gain = f" at gain {fit.gain:g}" if fit.gain else ""
            notes += (f"the read noise{at_gain} is only extrapolated: add a dark frame",)
    return NoiseResult(fits, others, notes=notes)


def _fit(gain: float | None, group: list[Capture]) -> NoiseFit:
    level, variance = np.hstack([_squares(capture) for capture in group])
    # Even steps of the square root, so that the dark end, which gives the read term, has its share.
    bins = (np.sqrt(level.clip(0) / max(level.max(), 1e-9)) * BINS).astype(int)
    chosen = [bins == n for n in np.flatnonzero(np.bincount(bins) >= max(24, len(bins) // 500))]
    levels = np.array([level[part].mean() for part in chosen])
    if levels.max(initial=0) < 0.03:
        raise group[0].fault("it is too dark to show shot noise: add a chart or a flat field")
    quietest = variance[chosen[0]].mean()
    # With a dark frame among them, a black level that is too low leaves a line through no origin.
    if len(levels) > 2 and levels[0] > BLACK_TOLERANCE:
        slope, offset = np.polyfit(levels, [np.median(variance[part]) for part in chosen], 1)
        if slope > 0 > offset and quietest < 0.3 * slope * levels[0]:
            raise _wrong_black(group[0], "the noise vanishes above it", levels[0])
    if levels.min() > levels.max() / 4:
        raise group[0].fault("it has too few levels of brightness: add a dark frame or a chart")
    if levels.min() < -BLACK_TOLERANCE:
        raise _wrong_black(group[0], "some of the captures lie under it", levels.min())
    variances = np.array([np.quantile(variance[part], QUANTILE) / SHARE for part in chosen])
    design, trust = np.c_[levels.clip(0), np.ones(len(levels))], np.ones(len(levels))
    line = variances.clip(1e-14)
    for _ in range(20):
        weights = trust / line
        shot, read = nnls(design * weights[:, None], variances * weights)[0]
        line = (design @ [shot, read]).clip(1e-14)
        flat = variance < OUTLIER * (shot * level.clip(0) + read + 1e-14)
        kept = [variance[part & flat] for part in chosen]
        variances = np.array(
            [values.mean() if len(values) else v for values, v in zip(kept, variances)]
        )
        # A level that occurs only on edges lies far above the line, and loses its say.
        trust = np.array([(len(v) / part.sum()) ** 4 for v, part in zip(kept, chosen)]) + 1e-3
    known = group[0].frame.meta.noise
    return NoiseFit(gain, shot, read, levels, variances, known and (known.shot[1], known.read[1]))


def _wrong_black(capture: Capture, sign: str, level: float) -> InputError:
    levels = capture.frame.meta.sensor.levels
    return capture.fault(
        f"the black level of {levels.black.mean():g} is wrong, for {sign}, at "
        f"{levels.black.mean() + level * levels.span.max():.0f}: run `isp calibrate black` first"
    )


def _squares(capture: Capture) -> Floats:
    mosaic = capture.through("black_level")
    level, variance = (values.ravel() for values in like_sites(capture.cfa, mosaic[..., None]))
    unclipped = level + 4 * np.sqrt(variance) < 0.9
    if unclipped.mean() < 0.5:
        raise capture.fault("most of it is clipped: expose it less")
    return np.array([level, variance], float)[:, unclipped]
