"""Turns crops into the network's inputs, by running the pipeline's own stages in reverse."""

import numpy as np
import torch
from torch import Tensor

from isp.config.camera import Camera, NoiseTerms
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.grid.cfa import CFA
from isp.grid.region import Region
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata, Noise
from isp.model.sensor import Sensor
from isp_stages.colour.ccm import Ccm
from isp_stages.colour.white_balance import WhiteBalance
from isp_stages.demosaic.stage import Demosaic
from isp_stages.demosaic.unified.inputs import inputs
from isp_stages.raw.block_gains import BlockGains
from isp_stages.raw.crosstalk import Crosstalk
from isp_stages.raw.noise import SensorNoise
from isp_stages.tone.gamma import Gamma
from isp_stages.tone.global_tone import Tone
from isp_tuning.train import optics
from isp_tuning.train.batch import Batch, rendered
from isp_tuning.train.conditions import Conditions, Flaws


def examples(crops: Tensor, cfa: CFA, radius: int, how: Conditions) -> Batch:
    """Crops as the network sees them, and as its answer is judged."""
    count, size = crops.shape[:2]
    whole = Region.whole((size, size))
    inner = whole.grown(-radius)
    sensor = Sensor(cfa.shifted(-radius, -radius), missing=how.missing)
    meta = Metadata(Domain.MOSAIC, whole.shape, sensor=sensor)
    matrix = np.array(how.camera.ccm) / how.gains if how.camera else np.eye(3)
    matrices = crops.new_tensor(matrix).expand(count, 3, 3)
    if how.camera:
        truth, lift, frame = _photograph(crops, meta, how.camera, how)
        truth, mosaic, meta = rendered(truth, matrices, lift), frame.pixels, frame.meta
    else:
        meta, truth, lift = meta.replace(transfer="srgb"), crops, torch.ones_like(crops[..., :1])
        mosaic = Pipeline([Demosaic()]).reverse(crops, meta).pixels
    stage = Demosaic(noise=NoiseTerms.of(meta.noise) if meta.noise else None)
    job = stage.job(meta)
    signal, noise_sigma = inputs(job, Executor(mosaic, stage.preparation(job)).render(), whole.grid)
    measured = job.keep_measured(torch.zeros_like(crops), torch.ones_like(signal), whole.grid)
    each = count, 1, 1, 1
    return Batch(
        signal.movedim(-1, 1),
        inner.cut(noise_sigma).movedim(-1, 1),
        inner.cut(truth),
        inner.cut(measured) > 0,
        crops.new_full(each, bool(how.camera), dtype=torch.bool),
        crops.new_full(each, job.compander.black if job.compander else 1),
        matrices,
        inner.cut(lift),
    )


def _photograph(
    crops: Tensor, meta: Metadata, camera: Camera, how: Conditions
) -> tuple[Tensor, Tensor, Frame]:
    """Balanced camera RGB, the gain that lifts its dark side, and the balanced mosaic."""
    rng, lift = np.random.default_rng(how.seed), torch.ones_like(crops[..., :1])
    look = Pipeline([Ccm(matrix=camera.ccm), Gamma(curve=2.2), Tone(contrast=how.contrast)])
    scene = look.reverse(crops, Metadata(Domain.CAMERA_RGB, meta.shape, 3)).pixels
    # The tone curve ends at white, and a blown sky lies beyond it.
    scene = scene * crops.clamp(1).square() * crops.new_tensor(how.gains)
    if how.backlight:
        dark, inside = optics.half_planes(scene, rng, 10, lead=8)
        scene = scene * 2 ** (-how.backlight * dark)
        # Next to the bright side, errors would count as if it were dark too.
        lift = 2 ** (how.backlight * inside)
    truth, seen = _through_lens(scene, meta, how.flaws, rng)
    balance = WhiteBalance(gains=camera.white_balance)
    noise = camera.metadata().noise
    raw = _sensed(seen, meta.replace(noise=noise), balance, how)
    stated = noise and Noise(*np.multiply(noise, np.c_[list(how.flaws.stated_noise)]))
    balanced = Pipeline([balance]).run(Frame(raw, meta.replace(noise=stated)))
    clip = crops.new_tensor(camera.white_balance)
    return torch.minimum(truth, clip / clip.min()), lift, balanced


def _through_lens(
    scene: Tensor, meta: Metadata, flaws: Flaws, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The scene as it should come out, and as each photosite sees it."""
    truth, seen = scene, scene
    if count := round(flaws.defocused * len(scene)):
        assert meta.cfa
        part, sharp = scene[:count], scene[count:]
        views = optics.defocused(part, rng, meta.cfa.block or 1, meta.cfa.origin[0])
        if rng.random() < 0.3:  # behind something in focus
            near = optics.half_planes(part, rng, 1)[0]
            views = views[0].lerp(part.roll(1, 0), near), views[1].lerp(part.roll(1, 0), near)
        truth, seen = (torch.cat([view, sharp]) for view in views)
    return truth, optics.fringed(seen, rng, flaws.fringes) if flaws.fringes else seen


def _sensed(seen: Tensor, meta: Metadata, balance: WhiteBalance, how: Conditions) -> Tensor:
    """The sensor's mosaic, with black at 0 and white at 1."""
    flaws = how.flaws
    read_sigma = float(meta.noise.read.mean() ** 0.5) if meta.noise else 0
    noise = SensorNoise(seed=how.seed, rows=flaws.rows * read_sigma)
    uneven = Crosstalk(leak=flaws.leak), BlockGains(gains=flaws.block_gains)
    sensor = Pipeline([noise, *uneven, balance, Demosaic()])
    raw: Tensor = sensor.reverse(seen, meta).pixels
    if flaws.bits and meta.noise:
        # Makers keep a code's step from outgrowing the noise.
        step = min(2**-flaws.bits, 2.5 * read_sigma + 2**-14)
        raw = (raw / step).round() * step
    return raw.clamp(0 if flaws.clips_black else None, 1)
