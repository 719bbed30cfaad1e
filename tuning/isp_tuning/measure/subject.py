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
from isp_stages.estimation.pedestal import likely_black
from isp_stages.raw.black_level import BlackLevel
from isp_tuning.pictures.files import SUFFIXES, has_profile, read_picture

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
    keep. `linear` says that pictures without a profile hold linear light.
    """
    names = [str(path) for path in paths]
    if pipeline is None:
        frames = [_picture(Path(name), linear) for name in names]
        return [Subject.of(Pipeline([]).run(f, roi=roi), name) for f, name in zip(frames, names)]
    stages = pipeline if isinstance(pipeline, Pipeline) else Pipeline.load(pipeline)
    frames = [isp.read(name, camera, cfa) for name in names]
    shared: tuple[str, ...] = ()
    black_unknown = (
        any(isinstance(stage, BlackLevel) for stage in stages.stages)
        and not _with_levels(stages, frames[0].meta).sensor.levels.black_known
    )
    # A flat field or a dark frame gives no sign of its black, but a chart beside it may.
    guesses = (likely_black(Pipeline([]).plan(frame)) for frame in frames)
    if black_unknown and (black := next(filter(None, guesses), None)):
        stages, black_unknown = stages.but({"black_level.black": black}), False
        shared = (f"no black level is known: using {black:g}, which the captures suggest",)
    if len(frames) > 1:
        record = stages.plan(max(frames, key=lambda f: f.pixels[::7, ::7].mean())).record
        stages, shared = Pipeline(record.stages), shared + record.notices
    subjects = [
        Subject.of(stages.run(frame, roi=roi), name, _with_levels(stages, frame.meta))
        for frame, name in zip(frames, names)
    ]
    # A picture is measured as it came out. A mosaic's figures would pass for the sensor's own.
    if black_unknown and subjects[0].cfa:
        raise subjects[0].fault(
            "no black level is known: run `isp calibrate black` on a dark frame, or give "
            "black_level in the camera file or as --set black_level.black=CODE, even if it is 0"
        )
    return [each._replace(notices=each.notices + shared) for each in subjects]


def _picture(path: Path, linear: bool) -> Frame:
    rgb = read_picture(path)  # which takes a picture with a profile to sRGB, curve and all
    is_linear = linear and not has_profile(path)
    return Frame.from_rgb(rgb, Domain.WORKING_RGB if is_linear else Domain.DISPLAY_RGB)


def _with_levels(stages: Pipeline, meta: Metadata) -> Metadata:
    """The metadata with any black and white that the pipeline gives in place of the file's."""
    return Pipeline([s for s in stages.stages if isinstance(s, BlackLevel)]).describe_input(meta)


def notices_of(subjects: Iterable[Subject]) -> tuple[str, ...]:
    """Return what was assumed in developing the subjects, each notice once."""
    return tuple(dict.fromkeys(notice for subject in subjects for notice in subject.notices))
