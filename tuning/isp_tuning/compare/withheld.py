"""Scores a side on a raw with no truth, by how well it predicts samples that it is not shown.

A few samples are marked as missing, and the side demosaics the rest. Most methods would leave a
missing sample as the stage filled it in, which tells nothing of them. So the result is sampled
again under a shifted CFA, which lacks each site's own colour, and is demosaicked once more. The
withheld samples' noise is independent of the answer, so neither blur nor leftover noise gains.
"""

from collections.abc import Sequence

import numpy as np

from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError
from isp.grid.fields import Dense
from isp.grid.region import Region
from isp.model.frame import Frame
from isp_stages.compander import Compander
from isp_stages.demosaic.stage import Demosaic
from isp_tuning import metrics
from isp_tuning.mosaics import spread_mosaics, step_before_demosaicking

SHARE, SIDE, ACROSS = 0.03, 240, 3


def sample(plan: Plan) -> list[Frame]:
    """Spread squares of the mosaic, corrected as `plan` does before it demosaics."""
    return spread_mosaics(plan, SIDE, ACROSS)


def score(pipeline: Pipeline, plan: Plan, mosaics: Sequence[Frame], seed: int) -> dict[str, float]:
    """`withheld`, a PSNR of square roots in dB, and `colour_shift` in percent.

    `plan` is the pipeline's for the raw that the `mosaics` are from.
    """
    route, rng = _route(pipeline, plan), np.random.default_rng(seed)
    errors, shifts = zip(*(_predict(route, mosaic, rng) for mosaic in mosaics))
    error = float(np.square(np.concatenate(errors)).mean(dtype=float))
    return {
        "withheld": -10 * float(np.log10(max(error, 1e-10))),
        "colour_shift": np.mean(shifts).item(),
    }


def _route(pipeline: Pipeline, plan: Plan) -> Pipeline:
    """The stages from the mosaic to camera RGB, with the noise as measured on the whole raw."""
    stages: list[Stage] = [
        step.stage if isinstance(given, Demosaic) else given
        for given, step in zip(pipeline.stages, plan.steps)
    ]
    end = max(i for i, stage in enumerate(stages) if stage.name in ("demosaic", "upscale"))
    return Pipeline(stages[step_before_demosaicking(plan) + 1 : end + 1])


def _predict(route: Pipeline, mosaic: Frame, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The errors at the withheld samples, and the shift of the mean colour."""
    meta, cfa, pixels = mosaic.meta, mosaic.meta.cfa, mosaic.pixels
    assert cfa
    grid = Region.whole(meta.shape).grid
    shifted = min(cfa.phases(), key=lambda phase: int((phase.tile == cfa.tile).sum()))
    own, other = grid.repeat(cfa.masks), grid.repeat(shifted.masks)
    bad = meta.sensor.missing.at(grid) > 0 if meta.sensor.missing else np.False_
    hidden = (rng.random(pixels.shape) < SHARE) & ~bad & (own != other).any(2, keepdims=True)
    rgb = route.run(Frame(pixels * ~hidden, meta.replace(missing=Dense(hidden | bad)))).pixels
    if rgb.shape[:2] != meta.shape:
        raise SettingsError("a side that bins must upscale again to be scored: use --side binned")
    resampled = Frame((rgb * other).sum(2, keepdims=True), meta.as_rgb().as_mosaic(shifted))
    again = route.but({"demosaic.denoise": 0}).run(resampled).pixels
    encode = Compander.for_noise(meta).encode
    errors = encode((again * own).sum(2, keepdims=True)) - encode(pixels)
    good = own * ~bad
    given, kept = ((part * good).sum((0, 1), float) / good.sum((0, 1)) for part in (pixels, rgb))
    shift = 100 * float(np.ptp(kept - given) / max(given.mean(), 1e-3))
    return metrics.inside(errors)[metrics.inside(hidden)], shift
