"""What is compared: pictures, which get a synthetic raw and are its truth, or raw files."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

import isp
from isp.arrays import Floats
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import InputError, SettingsError
from isp.grid.cfa import CFA
from isp.grid.region import Region
from isp.model.frame import Frame
from isp.model.metadata import Noise
from isp_tuning import metrics
from isp_tuning.compare.resampling import in_blocks
from isp_tuning.evaluate.truth import CameraTruth, camera_beside, truth_beside
from isp_tuning.pictures import files as picture_files
from isp_tuning.synth.standard_camera import noise_terms, standard_camera
from isp_tuning.synth.synthesis import Synthesis

SWEEP_SIDE = 288

type Kind = Literal["pictures", "synthetic raws", "raws"]


@dataclass(frozen=True)
class Subject:
    """A raw, with its truth if it has one."""

    raw: Frame
    truth: CameraTruth | None = None
    resampled: bool = False
    """Whether it was made from a Bayer raw."""


@dataclass(frozen=True)
class Inputs:
    """The files of one comparison, and how they become subjects."""

    paths: list[Path]
    cfa: str | None
    camera: Camera | None
    shot: float
    """Of the raws that are made from pictures."""
    seed: int = 0

    @cached_property
    def kind(self) -> Kind:
        """Pictures, raws with the truth that `isp synth` wrote beside them, or other raws."""
        if all(map(truth_beside, self.paths)):
            return "synthetic raws"
        first = self.paths[0]
        if first.suffix.lower() not in picture_files.SUFFIXES:
            return "raws"
        if not self._is_mosaic(first):
            return "pictures"
        # A set of photographs may start with a grey one.
        return "pictures" if any(map(self._is_photograph, self.paths[1:])) else "raws"

    def load(self, path: Path, resample: CFA | None) -> Subject | Floats:
        """A raw, in blocks if it is Bayer and they are asked for, or else a picture."""
        if self.kind == "pictures":
            return self._picture(path)
        try:
            raw = isp.read(path, self.camera or camera_beside(path), self.cfa)
        except InputError:
            if self._is_photograph(path):
                raise _mixed(path) from None
            raise
        if raw.meta.cfa is None:
            raise InputError(f"{path}: it is no mosaic, so there is nothing to demosaic")
        metrics.large_enough(path, raw.pixels)
        if self.kind == "synthetic raws":
            return Subject(raw, CameraTruth.read(truth_beside(path) or path, raw.meta))
        if resample and _is_bayer(raw):
            raw = in_blocks(raw, resample)
            metrics.large_enough(path, raw.pixels)
            return Subject(raw, resampled=True)
        return Subject(raw)

    def subject(self, source: Subject | Floats, common: Pipeline, number: int) -> Subject:
        """The raw as it is, or the picture's raw."""
        if isinstance(source, Subject):
            return source
        return self._photograph(source, common, self.shot, self.seed + number)

    def noisier(self, source: Subject | Floats, common: Pipeline, shot: float) -> Subject:
        """The middle of a picture at another level of noise, or of a raw with that much added."""
        height, width = source.raw.meta.shape if isinstance(source, Subject) else source.shape[:2]
        top, left = (max(size - SWEEP_SIDE, 0) // 2 for size in (height, width))
        kept = Region(top, left, top + SWEEP_SIDE, left + SWEEP_SIDE)
        kept = kept.overlap(Region.whole((height, width)))
        if not isinstance(source, Subject):
            return self._photograph(kept.cut(source), common, shot, self.seed)
        plain = Pipeline(["cfa_detect", "black_level"]).plan(source.raw)
        plain.keep((left, top, *kept.shape[::-1]))
        # These two are given for the whole frame, and cannot follow a crop.
        look = replace(plain.meta.capture.look, gain_table=None)
        meta, added = plain.meta.replace(corrections=(), look=look), noise_terms(shot).model()
        adding = Pipeline([{"noise": {"seed": self.seed}}])
        noisy = adding.reverse(Frame(plain.develop().pixels, meta), meta.replace(noise=added))
        total = meta.noise and Noise(*np.add(meta.noise, added))
        return Subject(
            Frame(noisy.pixels, meta.replace(noise=total, domain=isp.Domain.CODES)),
            source.truth and replace(source.truth, rgb=kept.cut(source.truth.rgb)),
        )

    def _photograph(self, picture: Floats, common: Pipeline, shot: float, seed: int) -> Subject:
        camera = Camera(noise=noise_terms(shot)).over(
            Camera.of(self.camera).over(standard_camera(shot))
        )
        capture = Synthesis(common, self.cfa, camera)(picture, seed)
        return Subject(capture.raw, CameraTruth.of(capture.truth, capture.raw.meta))

    def _picture(self, path: Path) -> Floats:
        if path.suffix.lower() not in picture_files.SUFFIXES:
            raise _mixed(path)
        picture = metrics.large_enough(path, picture_files.read_picture(path))
        if picture_files.is_grey(picture) and isp.detect_cfa(picture[..., 0]):
            raise _mixed(path)
        return picture

    def _is_mosaic(self, path: Path) -> bool:
        """Whether `isp run` would take the file. With no CFA given, its pixels must show one."""
        try:
            raw = isp.read(path, self.camera, self.cfa or (None if self.camera else "bayer"))
        except InputError:
            return False
        tagged = raw.meta.capture.profile or raw.meta.capture.neutral is not None
        return bool(self.cfa or self.camera or tagged or isp.detect_cfa(np.asarray(raw)))

    @staticmethod
    def _is_photograph(path: Path) -> bool:
        """Whether the file is an ordinary picture in colour."""
        try:
            is_picture = path.suffix.lower() in picture_files.SUFFIXES
            return is_picture and not picture_files.is_grey(picture_files.read_picture(path))
        except InputError:
            return False


def _is_bayer(raw: Frame) -> bool:
    cfa = Pipeline(["cfa_detect"]).plan(raw).meta.cfa
    return bool(cfa and cfa.block == 1)


def _mixed(path: Path) -> SettingsError:
    return SettingsError(f"{path}: raws and ordinary pictures cannot be compared in one run")
