"""The protocols by which a demosaic method is scored on a picture."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from isp import arrays
from isp.arrays import Floats
from isp.engine.pipeline import Pipeline
from isp.grid.cfa import CFA
from isp.grid.region import Region
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp_tuning import metrics
from isp_tuning.evaluate.truth import shown
from isp_tuning.synth.standard_camera import (
    CAMERA_FROM_SRGB,
    GAINS,
    NOISY,
    noise_terms,
    standard_camera,
)
from isp_tuning.synth.synthesis import Synthesis

EXPOSURE = 0.9
BAND = 64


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
    signal, levels = Pipeline(["black_level"]).run(clean).pixels, meta.sensor.levels
    rng, codes = np.random.default_rng(seed), np.empty(signal.shape, np.uint16)
    # Whole rows keep the order of the draws, and a few at a time spare a frame in float64.
    for band in Region.whole(meta.shape).tiles((BAND, meta.shape[1])):
        deviation = np.sqrt(meta.variance(band.cut(signal), band.grid)) * levels.span
        drawn = rng.normal(band.cut(clean.pixels), deviation)
        band.cut(codes)[:] = drawn.round().clip(0, levels.white)
    return Frame(codes, meta)


def as_it_is(mosaic: Frame, settings: Mapping[str, Any]) -> np.ndarray:
    """The 8-bit picture from a mosaic of sRGB values, with nothing but `demosaic` between them."""
    encoded = Frame(mosaic.pixels, mosaic.meta.replace(transfer="srgb"))
    return shown(Pipeline([{"demosaic": {"denoise": 0, **settings}}]).plan(encoded))


def score(
    picture: Floats, protocol: str, cfa: CFA, settings: Mapping[str, Any], seed: int
) -> tuple[float, float]:
    """PSNR and SSIM of the `demosaic` stage with these parameters."""
    if protocol == "srgb":
        like = Metadata(Domain.MOSAIC, (1, 1)).replace(cfa=cfa, transfer="srgb")
        mosaic = np.asarray(Pipeline(["demosaic"]).reverse(picture, like))
        result = as_it_is(Frame.from_mosaic(mosaic, cfa), settings)
    else:
        scene = unrender(picture)
        scene *= np.float32(EXPOSURE)
        raw = photograph(scene, cfa, 0, seed) if protocol == "raw" else _noisy(scene, cfa, seed)
        overrides = {f"demosaic.{key}": value for key, value in settings.items()}
        plan = Pipeline.load("linear", overrides).plan(raw)
        if protocol == "sensor":
            to_sensor = (CAMERA_FROM_SRGB.T / GAINS).astype(np.float32)
            scene = scene @ to_sensor
            linear = np.asarray(plan.develop()) @ to_sensor
            return metrics.psnr(linear, scene, 1), metrics.ssim(linear, scene, 1)
        del scene
        linear = np.asarray(plan.develop())
        linear /= np.float32(EXPOSURE)
        result = shown(_look().plan(Frame.from_rgb(linear.clip(0, 1, linear), Domain.WORKING_RGB)))
    truth = arrays.quantise(picture, 255, 8)
    return metrics.psnr(result, truth), metrics.ssim(result, truth)
