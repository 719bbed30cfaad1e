"""The protocols by which a demosaic method is scored on a picture."""

from typing import Any

import numpy as np

import isp
from isp.arrays import Floats
from isp.engine.pipeline import Pipeline
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.region import Region
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp_stages.demosaic.unified import weights
from isp_tuning import metrics
from isp_tuning.synth.standard_camera import (
    CAMERA_FROM_SRGB,
    GAINS,
    NOISY,
    noise_terms,
    standard_camera,
)
from isp_tuning.synth.synthesis import Synthesis

EXPOSURE = 0.9


def method_settings(method: str) -> dict[str, Any]:
    """The parameters of `demosaic` for a method's or a model's name, with no fall-back."""
    if method in weights.SHIPPED or method.endswith(".safetensors"):
        return {"method": "unified", "model": method, "fallback": False}
    return {"method": method, "fallback": False}


def checked_method(method: str) -> str:
    """A method that exists, or a model that loads, named so that it does from any folder."""
    settings = method_settings(method)
    Stage.named("demosaic", **settings)
    if "model" not in settings:
        return method
    weights.load(method)
    return weights.portable(method)


def _look() -> Pipeline:
    return Pipeline([{"gamma": {"curve": 2.2}}, {"tone": {"contrast": 1, "white": 1}}])


def unrender(picture: Floats) -> Floats:
    """Linear light, as Brooks et al. 2019 take it: undo a smoothstep, then gamma 2.2."""
    return np.asarray(_look().reverse(picture, Metadata(Domain.WORKING_RGB, (1, 1), 3)))


def photograph(scene: Floats, cfa: CFA, shot: float, seed: int) -> Frame:
    """The standard camera's raw of a scene in linear sRGB."""
    synthesis = Synthesis(Pipeline.load("linear"), cfa, standard_camera(shot))
    return synthesis(Frame.from_rgb(scene, Domain.WORKING_RGB), seed).raw


def _noisy(scene: Floats, cfa: CFA, seed: int) -> Frame:
    """The protocol fixes the very draw, since another moves a set's mean by 0.02 dB."""
    clean = photograph(scene, cfa, 0, seed)
    meta = clean.meta.replace(noise=noise_terms(NOISY).model())
    signal = Pipeline(["black_level"]).run(clean).pixels
    deviation = (
        np.sqrt(meta.variance(signal, Region.whole(meta.shape).grid)) * meta.sensor.levels.span
    )
    codes = np.random.default_rng(seed).normal(clean.pixels, deviation)
    return Frame(codes.round().clip(0, meta.sensor.levels.white).astype(np.uint16), meta)


def score(picture: Floats, protocol: str, cfa: CFA, method: str, seed: int) -> tuple[float, float]:
    """PSNR and SSIM."""
    settings, peak = method_settings(method), 255
    if protocol == "srgb":
        like = Metadata(Domain.MOSAIC, (1, 1)).replace(cfa=cfa, transfer="srgb")
        mosaic = np.asarray(Pipeline(["demosaic"]).reverse(picture, like))
        pair = isp.demosaic(mosaic, cfa, encoding="srgb", **settings), picture
    else:
        scene = unrender(picture) * np.float32(EXPOSURE)
        raw = photograph(scene, cfa, 0, seed) if protocol == "raw" else _noisy(scene, cfa, seed)
        overrides = {f"demosaic.{key}": value for key, value in settings.items()}
        linear = np.asarray(Pipeline.load("linear", overrides).run(raw))
        if protocol == "sensor":
            result, truth = (rgb @ CAMERA_FROM_SRGB.T / GAINS for rgb in (linear, scene))
            return metrics.psnr(result, truth, 1), metrics.ssim(result, truth, 1)
        shown = Frame.from_rgb((linear / EXPOSURE).clip(0, 1), Domain.WORKING_RGB)
        pair = np.asarray(_look().run(shown)), picture
    result, truth = ((peak * rgb.clip(0, 1)).round() for rgb in pair)
    return metrics.psnr(result, truth), metrics.ssim(result, truth)
