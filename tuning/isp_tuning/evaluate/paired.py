"""Scores the user's own raws, or finished results, against truths of their own."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import isp
from isp import arrays
from isp.arrays import Floats
from isp.batch.item import Item
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.io.mipi_challenge import FROM_SRGB
from isp.model.frame import Frame
from isp_tuning import metrics
from isp_tuning.evaluate.candidates import Candidate
from isp_tuning.evaluate.protocols import as_it_is
from isp_tuning.evaluate.scoring import kept
from isp_tuning.evaluate.truth import (
    TRUTH_ENDING,
    CameraTruth,
    camera_beside,
    is_truth,
    shown,
    truth_beside,
)
from isp_tuning.metrics.divergence import kl_divergence
from isp_tuning.metrics.scores import SMALLEST
from isp_tuning.pictures.files import SUFFIXES as PICTURE_SUFFIXES
from isp_tuning.pictures.files import is_grey, read_picture
from isp_tuning.synth.files import SUFFIXES as SYNTHETIC_SUFFIXES

FINISHED = "finished result"
# What turns each Bayer mosaic into a picture to be scored. It has nothing learned in it.
FIXED: list[Any] = [
    "black_level",
    "white_balance",
    {"demosaic": {"method": "directional", "denoise": 0}},
    "ccm",
]

type Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class PairScoring:
    """The work on each input, with its truth. It is sent to workers."""

    truths: list[list[Path]]
    """The candidates for each item's partner, by its number."""
    methods: list[Candidate]
    to_picture: Pipeline
    to_bayer: Pipeline
    plain: bool
    """Whether a mosaic with no colour information is taken for samples of its sRGB truth."""
    camera: Camera | None
    cfa: str | None

    def __call__(self, item: Item) -> dict[str, Any]:
        """Scores one input. The figures are plain data, and go into its output if it has one."""
        path, found = item.source, self.truths[item.number]
        if len(found) != 1:
            raise InputError(
                f"more than one truth has its stem: {', '.join(map(str, found))}"
                if found
                else "no truth has its stem"
            )
        given, (truth,), notices = self._open(path, self.cfa), found, list[str]()
        if truth.suffix.lower() in PICTURE_SUFFIXES and _was_made_from(path, truth):
            truth = path.with_suffix(TRUTH_ENDING)
            notices.append("isp synth made it of that picture, so the truth that it left is used")
        if is_truth(truth):
            rows = self._against_synthetic(given, truth, notices)
        elif isinstance(true := self._open_truth(truth, given), Frame):
            rows = self._against_bayer(given, true, notices)
        else:
            rows = self._against_picture(given, true, notices)
        names = {"picture": path.name, "truth": truth.name}
        return kept(item, {"rows": [names | row for row in rows], "notices": notices})

    def _open(self, path: Path, cfa: str | None) -> Frame | Floats:
        """A raw where `isp run` would take the file, and otherwise a picture."""
        try:
            return isp.read(path, self.camera or camera_beside(path), cfa)
        except InputError:
            if path.suffix.lower() not in PICTURE_SUFFIXES:
                raise
            if _shows_a_cfa(picture := read_picture(path)):
                raise
        return picture

    def _open_truth(self, path: Path, given: Frame | Floats) -> Frame | np.ndarray:
        """A raw, or the 8-bit codes of a picture."""
        if path.suffix.lower() in PICTURE_SUFFIXES and not _shows_a_cfa(true := read_picture(path)):
            return _codes(true)
        own = given.meta.cfa if isinstance(given, Frame) else None
        bayer = str(own.nearest_bayer()) if own else None
        return isp.read(path, self.camera, "bayer" if path.suffix.lower() == ".dng" else bayer)

    def _plan(self, pipeline: Pipeline, method: Candidate, raw: Frame, notices: list[str]) -> Plan:
        plan = pipeline.but({f"demosaic.{k}": v for k, v in method.settings.items()}).plan(raw)
        notices += plan.notices
        return plan

    def _against_synthetic(self, given: Frame | Floats, path: Path, notices: list[str]) -> Rows:
        raw = given if isinstance(given, Frame) else self._raw_of(path)
        truth, shared = CameraTruth.read(path, raw.meta), [s.name for s in self.to_picture.stages]
        if not isinstance(given, Frame):
            true = truth.shown(self.to_picture.plan(raw), shared)
            return [_row("truth", FINISHED, None, _codes(given), true)]
        plans = (self._plan(self.to_picture, method, raw, notices) for method in self.methods)
        return [
            _row("truth", method.label, plan.source.cfa, shown(plan), truth.shown(plan, shared))
            for method, plan in zip(self.methods, plans)
        ]

    def _raw_of(self, truth: Path) -> Frame:
        """The raw beside a synthetic truth, which tells its colours."""
        stem = truth.name.removesuffix(TRUTH_ENDING)
        for path in (truth.with_name(f"{stem}.{suffix}") for suffix in SYNTHETIC_SUFFIXES):
            if path.is_file():
                return isp.read(path, camera_beside(path))
        raise InputError(f"{truth} is camera RGB, and its raw is not beside it to tell its colours")

    def _against_picture(self, given: Frame | Floats, true: np.ndarray, notices: list[str]) -> Rows:
        if not isinstance(given, Frame):
            return [_row("picture", FINISHED, None, _codes(given), true)]
        if self.plain and (mosaic := _in_srgb(given)):
            notices += mosaic.record.notices
            return [
                _row("srgb", method.label, mosaic.meta.cfa, as_it_is(mosaic, method.settings), true)
                for method in self.methods
            ]
        plans = (self._plan(self.to_picture, method, given, notices) for method in self.methods)
        return [
            _row("picture", method.label, plan.source.cfa, shown(plan), true)
            for method, plan in zip(self.methods, plans)
        ]

    def _against_bayer(self, given: Frame | Floats, truth: Frame, notices: list[str]) -> Rows:
        if not isinstance(given, Frame):
            raise InputError("it is a finished picture, but its truth is a mosaic")
        own, bayer = Pipeline(["cfa_detect"]).plan(given).meta.cfa, truth.meta.cfa
        seen = isp.detect_cfa(np.asarray(truth)) if bayer else None
        if not (own and bayer and (seen.cfa if seen else bayer).block == 1):
            raise InputError("a truth that is a raw must be a Bayer mosaic, and its input a mosaic")
        _check_sizes(given.pixels, truth.pixels)
        if truth.meta.capture.neutral is None:
            truth = Frame(truth.pixels, truth.meta.replace(capture=given.meta.capture))
        if own.block == 1:
            scale = Pipeline(["black_level"])
            return [_bayer_row(FINISHED, own, scale.run(given).pixels, truth)]
        pipeline = self.to_bayer.but({"mosaic.cfa": str(bayer)})
        plans = (self._plan(pipeline, method, given, notices) for method in self.methods)
        return [
            _bayer_row(method.label, own, plan.develop().pixels, truth)
            for method, plan in zip(self.methods, plans)
        ]


def _row(
    protocol: str, method: str, cfa: CFA | None, result: np.ndarray, truth: np.ndarray
) -> dict[str, Any]:
    _check_sizes(result, truth)
    names = {"protocol": protocol, "method": method, "cfa": (cfa.name or str(cfa)) if cfa else ""}
    return names | {"psnr": metrics.psnr(result, truth), "ssim": metrics.ssim(result, truth)}


def _bayer_row(method: str, cfa: CFA, mosaic: Floats, truth: Frame) -> dict[str, Any]:
    """`mosaic` is on the scale of 0 to 1, and is scored as the truth's file would store it."""
    _check_sizes(mosaic, truth.pixels)
    scale, white = Pipeline(["black_level"]), float(truth.meta.sensor.levels.white.max())
    true_mosaic = scale.run(truth)
    codes = scale.reverse(replace(true_mosaic, pixels=mosaic), truth.meta).pixels.clip(0, white)
    result = Frame(codes if truth.pixels.dtype.kind == "f" else codes.round(), truth.meta)
    plan = Pipeline(FIXED).plan(truth)
    alike = Pipeline(plan.record.stages).plan(result)
    return _row("bayer", method, cfa, shown(alike), shown(plan)) | {
        "bayer_psnr": metrics.psnr(scale.run(result).pixels, true_mosaic.pixels, 1),
        "kld": kl_divergence(np.asarray(result), np.asarray(truth), white),
    }


def _in_srgb(raw: Frame) -> Frame | None:
    """The mosaic on the scale of 0 to 1, unless the raw is in a camera's own light."""
    capture, levels = raw.meta.capture, raw.meta.sensor.levels
    if levels.normalised_ops == (FROM_SRGB,):
        raw = Frame(raw.pixels, raw.meta.replace(levels=replace(levels, normalised_ops=())))
    elif capture.profile or capture.neutral is not None or levels.black.any():
        return None
    return Pipeline(["cfa_detect", "black_level", {"defects": {"find": False}}]).run(raw)


def _was_made_from(raw: Path, picture: Path) -> bool:
    """Whether `isp synth` made the raw of this picture, by a pipeline that may have a look."""
    parameters = raw.with_suffix(".json")
    if not (truth_beside(raw) and parameters.is_file()):
        return False
    return bool(json.loads(parameters.read_bytes()).get("picture") == picture.name)


def _shows_a_cfa(picture: Floats) -> bool:
    return is_grey(picture) and isp.detect_cfa(picture[..., 0]) is not None


def _codes(picture: Floats) -> np.ndarray:
    return np.asarray(arrays.quantise(picture, 255, 8))


def _check_sizes(result: np.ndarray, truth: np.ndarray) -> None:
    if result.shape != truth.shape:
        sizes = ("{1}x{0}".format(*each.shape) for each in (result, truth))
        raise InputError("its result is {}, but its truth is {}".format(*sizes))
    if min(truth.shape[:2]) < SMALLEST:
        raise InputError(f"too small to score, the least is {SMALLEST} pixels a side")
