"""Turns crops into the network's inputs, by running the pipeline's own stages in reverse."""

import numpy as np
import torch
from torch import Tensor

from isp import arrays
from isp.config.camera import Camera, NoiseTerms
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.grid.cfa import CFA
from isp.grid.fields import Periodic
from isp.grid.region import Region
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata, Noise
from isp.model.sensor import Sensor
from isp_stages.colour.ccm import Ccm
from isp_stages.colour.white_balance import WhiteBalance
from isp_stages.compander import Compander
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.stage import Demosaic
from isp_stages.demosaic.unified.inputs import inputs, output
from isp_stages.raw.block_gains import BlockGains
from isp_stages.raw.noise import SensorNoise
from isp_stages.tone.gamma import Gamma
from isp_stages.tone.global_tone import Tone
from isp_tuning.train import optics
from isp_tuning.train.conditions import Conditions

# Weighs errors in linear light about as a rendered photograph shows them.
SHOWN = Compander(0.01)


class Examples:
    """A batch of crops as the network sees them, and as its answer is judged."""

    def __init__(self, crops: Tensor, cfa: CFA, radius: int, how: Conditions) -> None:
        size = crops.shape[1]
        whole = Region.whole((size, size))
        self.inner, self.how = whole.grown(-radius), how
        self.lift: Tensor | float = 1
        meta = Metadata(
            Domain.MOSAIC,
            whole.shape,
            sensor=Sensor(cfa.shifted(-radius, -radius), missing=how.missing),
        )
        if how.camera:
            truth, mosaic, meta = self._photograph(crops, meta, how.camera)
        else:
            meta, truth = meta.replace(transfer="srgb"), crops
            mosaic = Pipeline([Demosaic()]).reverse(crops, meta).pixels
        stage = Demosaic(noise=NoiseTerms.of(meta.noise) if meta.noise else None)
        self.job: Job = stage.job(meta)
        self.mosaic = Executor(mosaic, stage.preparation(self.job)).render()
        signal, noise_sigma = inputs(self.job, self.mosaic, whole.grid)
        self.signal, self.noise_sigma = (
            signal.movedim(-1, 1),
            self.inner.cut(noise_sigma).movedim(-1, 1),
        )
        self.truth = self._shown(self.inner.cut(truth))

    def shown(self, answer: Tensor) -> Tensor:
        """The network's answer in the terms of `truth`."""
        rgb = output(self.job, answer.movedim(1, -1))
        if self.job.compander:
            return self._shown(self.job.compander.decode(rgb))
        return torch.as_tensor(
            self.job.keep_measured(rgb, self.inner.cut(self.mosaic), self.inner.grid)
        )

    def _shown(self, rgb: Tensor) -> Tensor:
        if self.how.camera is None:
            return rgb
        matrix = np.array(self.how.camera.ccm) / self.how.gains
        return torch.as_tensor(SHOWN.encode(arrays.mix(rgb, matrix) * self.lift))

    def _photograph(
        self, crops: Tensor, meta: Metadata, camera: Camera
    ) -> tuple[Tensor, Tensor, Metadata]:
        """Balanced camera RGB, the balanced mosaic made of it, and its metadata."""
        how, rng = self.how, np.random.default_rng(self.how.seed)
        look = Pipeline([Ccm(matrix=camera.ccm), Gamma(curve=2.2), Tone(contrast=how.contrast)])
        scene = look.reverse(crops, Metadata(Domain.CAMERA_RGB, meta.shape, 3)).pixels
        # The tone curve ends at white, and a blown sky lies beyond it.
        scene = scene * crops.clamp(1).square() * crops.new_tensor(how.gains)
        if how.backlight:
            dark, inside = optics.half_planes(scene, rng, 10, lead=8)
            scene = scene * 2 ** (-how.backlight * dark)
            # Next to the bright side, errors would count as if it were dark too.
            self.lift = self.inner.cut(2 ** (how.backlight * inside))
        truth, seen = self._through_lens(scene, meta, rng)
        balance = WhiteBalance(gains=camera.white_balance)
        noise = camera.metadata().noise
        raw = self._sensed(seen, meta.replace(noise=noise), balance)
        stated = noise and Noise(*np.multiply(noise, np.c_[list(how.flaws.stated_noise)]))
        balanced = Pipeline([balance]).run(Frame(raw, meta.replace(noise=stated)))
        clip = crops.new_tensor(camera.white_balance)
        return torch.minimum(truth, clip / clip.min()), balanced.pixels, balanced.meta

    def _through_lens(
        self, scene: Tensor, meta: Metadata, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """The scene as it should come out, and as each photosite sees it."""
        flaws, truth, seen = self.how.flaws, scene, scene
        if count := round(flaws.defocused * len(scene)):
            assert meta.cfa
            part, sharp = scene[:count], scene[count:]
            views = optics.defocused(part, rng, meta.cfa.block or 1, meta.cfa.origin[0])
            if rng.random() < 0.3:  # behind something in focus
                near = optics.half_planes(part, rng, 1)[0]
                views = views[0].lerp(part.roll(1, 0), near), views[1].lerp(part.roll(1, 0), near)
            truth, seen = (torch.cat([view, sharp]) for view in views)
        return truth, optics.fringed(seen, rng, flaws.fringes) if flaws.fringes else seen

    def _sensed(self, seen: Tensor, meta: Metadata, balance: WhiteBalance) -> Tensor:
        """The sensor's mosaic, with black at 0 and white at 1."""
        flaws = self.how.flaws
        if flaws.leak:
            seen = _leaked(seen, meta, flaws.leak)
        read_sigma = float(meta.noise.read.mean() ** 0.5) if meta.noise else 0
        noise = SensorNoise(seed=self.how.seed, rows=flaws.rows * read_sigma)
        sensor = Pipeline([noise, BlockGains(gains=flaws.block_gains), balance, Demosaic()])
        raw: Tensor = sensor.reverse(seen, meta).pixels
        if flaws.bits and meta.noise:
            # Makers keep a code's step from outgrowing the noise.
            step = min(2**-flaws.bits, 2.5 * read_sigma + 2**-14)
            raw = (raw / step).round() * step
        return raw.clamp(0 if flaws.clips_black else None, 1)


def _leaked(rgb: Tensor, meta: Metadata, leak: float) -> Tensor:
    """With a share of each photosite's light taken through its four neighbours' filters."""
    assert meta.cfa
    masks = meta.cfa.masks
    around = sum(np.roll(masks, side, axis) - masks for side in (-1, 1) for axis in (0, 1))
    shares = Periodic(leak * np.asarray(around)).at(Region.whole(meta.shape).grid, rgb)
    return torch.as_tensor(rgb + (rgb * shares).sum(-1, keepdim=True))
