"""Reads what is to be measured, and gives it in linear light."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

import isp
from isp import colour
from isp.arrays import Floats
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.grid.region import Box
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp_tuning.pictures.files import SUFFIXES, read_picture

SENSOR_STAGES = ("cfa_detect", "black_level")
"""The pipeline that shows the sensor itself: its mosaic, with nothing corrected."""


class Subject(NamedTuple):
    """One picture or mosaic to measure."""

    name: str
    pixels: Floats
    """Linear light with white at 1, shaped (rows, columns, 1 or 3). Colours are sRGB's."""
    meta: Metadata
    source: Metadata
    """Before any pipeline."""
    notices: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: Frame, name: str = "frame", source: Metadata | None = None) -> Subject:
        """Take a developed frame, or a mosaic whose black is 0, to linear light."""
        meta, pixels = frame.meta, np.atleast_3d(np.asarray(frame, np.float32))
        if meta.domain is Domain.CODES and not meta.sensor.levels.identity:
            raise InputError(f"{name}: sensor codes cannot be measured: go on to black_level")
        if transfer := meta.encoding.transfer:  # a file or a screen would clip it
            pixels = colour.decode(pixels.clip(0, 1), transfer)
        if meta.encoding.space != "srgb" and meta.channels == 3:
            pixels = pixels @ colour.conversion(meta.encoding.space, "srgb").T.astype(np.float32)
        return cls(name, pixels, meta, source or meta, frame.record.notices)

    @property
    def cfa(self) -> CFA | None:
        """None unless it is still a mosaic."""
        return self.meta.cfa

    def luminance(self) -> Floats:
        """Return the luminance, or a mosaic's samples, shaped (rows, columns)."""
        if self.pixels.shape[2] == 1:
            return self.pixels[..., 0]
        return np.asarray(self.pixels @ colour.LUMA[0].astype(np.float32))

    def fault(self, cause: str) -> InputError:
        """Return an error that names this subject and why it cannot be measured."""
        return InputError(f"{self.name}: {cause}")


def is_picture(path: Path) -> bool:
    """Return whether a file is named as a finished picture is."""
    return path.suffix.lower() in SUFFIXES


def load(
    paths: Iterable[str | PathLike[str]],
    pipeline: Pipeline | str | PathLike[str] | None = None,
    camera: Camera | str | PathLike[str] | None = None,
    cfa: str | None = None,
    *,
    roi: Box | None = None,
    linear: bool = False,
) -> list[Subject]:
    """Develop raws through `pipeline` or, with none, read finished pictures.

    Several raws share the exposure, white balance and other measured values of the brightest, so
    that their levels can be compared. `roi` is the left, top, width and height of the only part to
    keep. `linear` says that pictures hold linear light, though they have no profile to say so.
    """
    names = [str(path) for path in paths]
    if pipeline is None:
        domain = Domain.WORKING_RGB if linear else Domain.DISPLAY_RGB
        frames = [Frame.from_rgb(read_picture(Path(name)), domain) for name in names]
        return [Subject.of(Pipeline([]).run(f, roi=roi), name) for f, name in zip(frames, names)]
    stages = pipeline if isinstance(pipeline, Pipeline) else Pipeline.load(pipeline)
    frames = [isp.read(name, camera, cfa) for name in names]
    shared: tuple[str, ...] = ()
    if len(frames) > 1:
        record = stages.plan(max(frames, key=lambda f: f.pixels[::7, ::7].mean())).record
        stages, shared = Pipeline(record.stages), record.notices
    subjects = [Subject.of(stages.run(f, roi=roi), name, f.meta) for f, name in zip(frames, names)]
    return [each._replace(notices=each.notices + shared) for each in subjects]


def notices_of(subjects: Iterable[Subject]) -> tuple[str, ...]:
    """Return what was assumed in developing the subjects, each notice once."""
    return tuple(dict.fromkeys(notice for subject in subjects for notice in subject.notices))
