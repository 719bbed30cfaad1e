"""What is compared: pictures, which get a synthetic raw and are its truth, or real raws."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import isp
from isp.arrays import Floats
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import InputError
from isp.grid.region import Region
from isp.model.frame import Frame
from isp.model.metadata import Noise
from isp_tuning import metrics
from isp_tuning.pictures import files as picture_files
from isp_tuning.synth.standard_camera import noise_terms, standard_camera
from isp_tuning.synth.synthesis import Synthesis

SWEEP_SIDE = 288


@dataclass(frozen=True)
class Subject:
    raw: Frame
    truth: np.ndarray | None = None
    """In 8-bit sRGB."""


@dataclass(frozen=True)
class Inputs:
    paths: list[Path]
    cfa: str | None
    camera: Camera | None
    shot: float
    """Of the synthetic raws."""

    def load(self, path: Path) -> Frame | Floats:
        """A raw, or else a picture."""
        if not self.is_raw(path):
            return metrics.large_enough(path, picture_files.read_picture(path))
        raw = isp.read(path, self.camera, self.cfa)
        if raw.meta.cfa is None:
            raise InputError(f"{path}: it is no mosaic, so there is nothing to demosaic")
        metrics.large_enough(path, raw.pixels)
        return raw

    def subject(self, source: Frame | Floats, common: Pipeline, seed: int) -> Subject:
        if isinstance(source, Frame):
            return Subject(source)
        return self._photograph(source, common, self.shot, seed)

    def noisier(self, source: Frame | Floats, common: Pipeline, shot: float) -> Subject:
        """The middle of a picture at another level of noise, or of a raw with that much added."""
        height, width = source.meta.shape if isinstance(source, Frame) else source.shape[:2]
        top, left = (max(size - SWEEP_SIDE, 0) // 2 for size in (height, width))
        if not isinstance(source, Frame):
            return self._photograph(source[top:, left:][:SWEEP_SIDE, :SWEEP_SIDE], common, shot, 0)
        plain = Pipeline(["cfa_detect", "black_level"]).run(source)
        kept = Region(top, left, top + SWEEP_SIDE, left + SWEEP_SIDE)
        kept = kept.overlap(Region.whole(plain.meta.shape))
        pixels, meta = kept.cut(plain.pixels), plain.meta.cropped(kept)
        # These two are given for the whole frame, and cannot follow a crop.
        meta = meta.replace(corrections=(), look=replace(meta.capture.look, gain_table=None))
        added = noise_terms(shot).model()
        noisy = Pipeline(["noise"]).reverse(Frame(pixels, meta), meta.replace(noise=added)).pixels
        total = meta.noise and Noise(*np.add(meta.noise, added))
        return Subject(Frame(noisy, meta.replace(noise=total, domain=isp.Domain.CODES)))

    def _photograph(self, picture: Floats, common: Pipeline, shot: float, seed: int) -> Subject:
        camera = Camera(noise=noise_terms(shot)).over(
            Camera.of(self.camera).over(standard_camera(shot))
        )
        raw = Synthesis(common, self.cfa, camera)(picture, seed).raw
        return Subject(raw, (picture * 255).round().astype(np.uint8))

    def is_raw(self, path: Path) -> bool:
        """A grey picture counts as a mosaic only with a camera file."""
        if path.suffix.lower() not in picture_files.SUFFIXES:
            return True
        try:
            isp.read(path, self.camera, self.cfa if self.camera else None)
        except InputError:
            return False
        return True
