"""Loads the captures that a calibration is made from, and averages them in cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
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
from isp.model.frame import Frame

type Sources = Iterable[str | PathLike[str] | Frame]
type CameraSource = Camera | str | PathLike[str] | None
CLIPPED = 0.98
SMALLEST_PERIODS = 24


class Result(ABC):
    """What one calibration measured."""

    @property
    @abstractmethod
    def values(self) -> dict[str, Any]:
        """Keys of the camera file. One that is None is to be removed."""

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
        return InputError(f"{self.name}: {cause}")

    def through(self, *stages: str | dict[str, Any]) -> Floats:
        """Return the capture's pixels after these stages, with white at 1."""
        return np.asarray(Pipeline(stages).run(self.frame))


def load(sources: Sources, camera: CameraSource) -> list[Capture]:
    """Load mosaics of one size and CFA. `camera` applies to files, not to frames already read."""
    captures = []
    for index, source in enumerate(sources, 1):
        name = f"frame {index}" if isinstance(source, Frame) else str(source)
        frame = source if isinstance(source, Frame) else isp.read(source, camera)
        meta = Pipeline(["cfa_detect"]).plan(frame).meta
        if meta.cfa is None:
            raise InputError(f"{name}: it is no mosaic")
        if min(np.divide(meta.shape, meta.cfa.period)) < SMALLEST_PERIODS:
            raise InputError(f"{name}: it is too small to calibrate from")
        captures.append(Capture(name, Frame(frame.pixels, meta), meta.cfa))
        if (meta.cfa, meta.shape) != (captures[0].cfa, captures[0].frame.meta.shape):
            raise InputError(f"{name}: its size or CFA differs from that of {captures[0].name}")
    if not captures:
        raise InputError("there is no capture to calibrate from")
    return captures


def site_means(mosaic: Floats, cfa: CFA, across: int) -> tuple[Floats, list[Floats]]:
    """Average each CFA site over cells, about `across` of them along the mosaic's longer side.

    Returns the means, shaped (cell rows, cell columns, tile rows, tile columns), and the cells'
    centres along each axis, from 0 to 1.
    """
    count = max(max(np.floor_divide(mosaic.shape, cfa.period)) // across, 2)
    sides = [count * side for side in cfa.period]
    rows, columns = np.floor_divide(mosaic.shape, sides)
    # What is left over goes evenly to both edges, in whole periods.
    top, left = ((n % side) // 2 // p * p for n, side, p in zip(mosaic.shape, sides, cfa.period))
    cells = mosaic[top:, left:][: rows * sides[0], : columns * sides[1]]
    cells = cells.reshape(rows, count, cfa.period[0], columns, count, cfa.period[1])
    axes = zip((top, left), (rows, columns), sides, mosaic.shape)
    centres = [(start + (np.arange(n) + 0.5) * side) / size for start, n, side, size in axes]
    return cells.mean((1, 4), dtype=float).swapaxes(1, 2), centres


def colour_means(sites: Floats, cfa: CFA) -> Floats:
    """Average values shaped (..., tile rows, tile columns) by colour, to (..., 3)."""
    return np.tensordot(sites, cfa.masks / cfa.masks.sum((0, 1)), 2)


def rounded(values: Any, digits: int = 4) -> Any:
    """Round an array to `digits` decimals, as nested lists for a camera file."""
    return np.round(np.asarray(values, float), digits).tolist()
