"""Loads the captures that a calibration is made from, and averages them in cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import isp
from isp.arrays import Floats
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.grid.region import Shape
from isp.io.depth import doubt_about_bits
from isp.model.frame import Frame
from isp.model.metadata import Metadata
from isp_stages.estimation.pedestal import likely_black

type Sources = Iterable[str | PathLike[str] | Frame]
type CameraSource = Camera | str | PathLike[str] | None
CLIPPED = 0.98
SMALLEST_PERIODS = 24


@dataclass(frozen=True)
class Result(ABC):
    """What one calibration measured."""

    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """What was assumed or looks doubtful."""

    @property
    @abstractmethod
    def values(self) -> dict[str, Any]:
        """Keys of the camera file. One that is None is to be removed."""

    def figures(self) -> dict[str, Any]:
        """Return what was measured beside `values`, such as the errors, as plain data."""
        return {}

    @abstractmethod
    def summary(self) -> str:
        """Describe the measured values in a line or a few."""

    @abstractmethod
    def plot(self) -> Figure:
        """Plot the errors before and after calibrating."""


class Capture(NamedTuple):
    """One raw frame to calibrate from, with the name that messages call it by."""

    name: str
    frame: Frame
    """Sensor codes, with the CFA settled."""
    cfa: CFA

    def fault(self, cause: str) -> InputError:
        """Return an error that names this capture and why it cannot be used."""
        notices = "; ".join(self.frame.meta.notices)
        return InputError(f"{self.name}: {cause}" + (f" ({notices})" if notices else ""))

    def through(self, *stages: str | dict[str, Any]) -> Floats:
        """Return the capture's pixels after these stages, with white at 1."""
        return np.asarray(Pipeline(stages).run(self.frame))


def load(
    sources: Sources, camera: CameraSource, *, needs_black: bool = True, lit: bool = True
) -> list[Capture]:
    """Load mosaics of one size and CFA. `camera` applies to files, not to frames already read.

    With `needs_black`, a capture whose black level is unknown is refused. With `lit`, so is one
    whose pixels contradict the CFA or the depth that was given.
    """
    captures, own = [], Camera.of(camera)
    for index, source in enumerate(sources, 1):
        name = f"frame {index}" if isinstance(source, Frame) else str(source)
        frame = source if isinstance(source, Frame) else isp.read(source, own)
        if lit and (doubt := doubt_about_bits(frame.pixels, own)):
            raise InputError(f"{name}: {doubt}")
        meta = _with_checked_cfa(name, frame) if lit else frame.meta
        if meta.cfa is None:
            raise InputError(f"{name}: it is no mosaic")
        if min(np.divide(meta.shape, meta.cfa.period)) < SMALLEST_PERIODS:
            raise InputError(f"{name}: it is too small to calibrate from")
        captures.append(Capture(name, Frame(frame.pixels, meta), meta.cfa))
        if needs_black and not meta.sensor.levels.black_known:
            raise _black_is_unknown(captures[-1])
        if (meta.cfa, meta.shape) != (captures[0].cfa, captures[0].frame.meta.shape):
            raise InputError(f"{name}: its size or CFA differs from that of {captures[0].name}")
    if not captures:
        raise InputError("there is no capture to calibrate from")
    return captures


def notes_of(captures: Iterable[Capture]) -> tuple[str, ...]:
    """Return what was assumed in reading the captures, each notice once, by its first capture."""
    names: dict[str, str] = {}
    for capture in captures:
        for notice in capture.frame.meta.notices:
            names.setdefault(notice, capture.name)
    return tuple(f"{name}: {notice}" for notice, name in names.items())


def flaws_of(
    captures: list[Capture], stages: list[str], absent: str, **cleared: Any
) -> tuple[Floats, tuple[str, ...]]:
    """Return the terms that the last stage measures in each capture that shows its flaw, and notes.

    `absent` is said of any other capture. Keywords replace fields of the metadata.
    """
    name, found, notes = stages[-1], [], list(notes_of(captures))
    pipeline = Pipeline(["black_level", "hdr_merge", "defects", *stages])
    for capture in captures:
        meta = capture.frame.meta.replace(**cleared, **{name: None})
        stage = pipeline.plan(Frame(capture.frame.pixels, meta)).record.stages[-1]
        if terms := getattr(stage.describe_input(meta).flaws, name):
            found.append(terms)
        else:
            notes.append(f"{capture.name}: {absent}")
    if not found:
        raise captures[-1].fault(absent)
    return np.array(found), tuple(notes)


def _with_checked_cfa(name: str, frame: Frame) -> Metadata:
    """The metadata with the CFA settled as `isp run` settles it."""
    detection, meta = isp.Stage.named("cfa_detect"), frame.meta
    if meta.cfa is None or meta.sensor.cfa_source != "user":
        try:
            return detection.correct_metadata(frame)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    if np.median(frame.pixels[::7, ::7]) >= meta.sensor.levels.white.min():
        return meta  # it is clipped, which each step says in its own words
    # `isp run` obeys the user with a notice. Here, wrong values would outlive that notice.
    try:
        as_tag = Frame(frame.pixels, meta.retagged(meta.cfa, "tag"))
        seen = detection.correct_metadata(as_tag).cfa
    except InputError:
        seen = None
    if seen == meta.cfa:
        return detection.correct_metadata(frame)
    shown = f"show {seen.describe()}, not" if seen else "have their greens elsewhere than"
    raise InputError(f"{name}: its pixels {shown} the CFA given, {meta.cfa}: correct the cfa")


def _black_is_unknown(capture: Capture) -> InputError:
    likely = likely_black(Pipeline([]).plan(capture.frame))
    return capture.fault(
        "no black level is known: run `isp calibrate black` on a dark frame, or write black_level "
        "in the camera file" + (f". This frame suggests {likely:g}" if likely else "")
    )


def site_names(cfa: CFA) -> list[str]:
    """Name each site of the tile, row by row: R, Gr, Gb or B, with its row and column if needed."""
    names = []
    for y, x in np.ndindex(cfa.period):
        name = cfa.rows[y][x]
        if name == "G" and cfa.block:
            name += "r" if "R" in cfa.rows[y] else "b"
        names.append(name if cfa.block == 1 else f"{name} {y},{x}")
    return names


def site_means(mosaic: Floats, period: Shape, across: int) -> tuple[Floats, list[Floats]]:
    """Average each site of a tile over cells, about `across` of them along the longer side.

    Returns the means, shaped (cell rows, cell columns, tile rows, tile columns), and the cells'
    centres along each axis, from 0 to 1.
    """
    count = max(max(np.floor_divide(mosaic.shape, period)) // across, 2)
    sides = [count * side for side in period]
    rows, columns = np.floor_divide(mosaic.shape, sides)
    # What is left over goes evenly to both edges, in whole periods.
    top, left = ((n % side) // 2 // p * p for n, side, p in zip(mosaic.shape, sides, period))
    cells = mosaic[top:, left:][: rows * sides[0], : columns * sides[1]]
    cells = cells.reshape(rows, count, period[0], columns, count, period[1])
    axes = zip((top, left), (rows, columns), sides, mosaic.shape)
    centres = [(start + (np.arange(n) + 0.5) * side) / size for start, n, side, size in axes]
    return cells.mean((1, 4), dtype=float).swapaxes(1, 2), centres


def colour_means(sites: Floats, cfa: CFA) -> Floats:
    """Average values shaped (..., tile rows, tile columns) by colour, to (..., 3)."""
    return np.tensordot(sites, cfa.masks / cfa.masks.sum((0, 1)), 2)


def rounded(values: Any, digits: int = 4) -> Any:
    """Round an array to `digits` decimals, as nested lists for a camera file."""
    return np.round(np.asarray(values, float), digits).tolist()
