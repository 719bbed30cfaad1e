"""Turns crops into the network's inputs, by running the pipeline's own stages in reverse."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from isp import arrays
from isp.config.camera import Camera, NoiseTerms
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.grid.cfa import CFA
from isp.grid.fields import Dense, Field, Periodic
from isp.grid.region import Region
from isp.model.metadata import Domain, Metadata
from isp_stages.colour.ccm import Ccm
from isp_stages.colour.white_balance import WhiteBalance
from isp_stages.compander import Compander
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.stage import Demosaic
from isp_stages.demosaic.unified.architecture import standard
from isp_stages.demosaic.unified.inputs import inputs, output
from isp_stages.raw.block_gains import BlockGains
from isp_stages.raw.noise import SensorNoise
from isp_stages.tone.gamma import Gamma
from isp_stages.tone.global_tone import Tone
from isp_tuning.synth.random_camera import draw_camera
from isp_tuning.train.recipe import Mix

# Weighs errors in linear light about as a rendered photograph shows them.
SHOWN = Compander(0.01)
HYBRID_EVS = np.diag([0, 1, 0, 1]).astype(np.float32)[..., None]


@dataclass(frozen=True)
class Conditions:
    """One way of photographing a batch. Without a camera, sRGB is mosaicked as it is."""

    camera: Camera | None = None
    contrast: float = 1
    gains: tuple[float, float, float] = (1, 1, 1)
    """Exposure, and an error of white balance."""
    block_gains: list[list[float]] | None = None
    missing: Field | None = None
    seed: int = 0

    @classmethod
    def draw(cls, rng: np.random.Generator, mix: Mix, cfa: CFA, own: Camera) -> Conditions:
        stops = rng.uniform(-4.5, 0) if rng.random() < 0.3 else rng.uniform(-0.7, 0.5)
        stops = rng.uniform(0.5, 2) if rng.random() < 0.06 else stops
        # A dark frame at the highest noise holds nothing to learn from.
        low, high = (shot * 2 ** (0.7 * min(stops, 0)) for shot in mix.shot)
        given = Camera(white_balance=own.white_balance, ccm=own.ccm, noise=own.noise)
        camera = given.over(draw_camera(rng, (low, high)))
        noisy, uneven = rng.random() < mix.noisy, rng.random() < 0.2
        tint = rng.normal(0, rng.choice([0.03, 0.3], p=[0.75, 0.25]), 3)
        mismatch = rng.normal(1, rng.uniform(0, 0.02), cfa.period)
        red, green, blue = 2**stops * np.exp(tint - tint[1])
        return cls(
            camera if noisy else camera.model_copy(update={"noise": None}),
            min(rng.uniform(0.2, 1.5), 1),
            (red, green, blue),
            mismatch.tolist() if noisy and uneven else None,
            seed=int(rng.integers(2**32)),
        )


def draw_missing(
    rng: np.random.Generator, mix: Mix, cfa: CFA, rim: int, size: int, own: Camera
) -> Field | None:
    """Samples to leave out of crops that start `rim` before the origin of `cfa`."""
    always, sensor = None, own.missing and own.metadata()
    if sensor and sensor.cfa and standard(sensor.cfa) == cfa:
        down, across = sensor.cfa.origin
        always = np.roll(np.asarray(sensor.defects.tile), (-down, -across), (0, 1))
    if always is None and rng.random() >= mix.missing:
        return None
    if always is None and cfa.name == "quad" and rng.random() < 0.3:
        always = HYBRID_EVS
    if always is not None:
        return Periodic(np.roll(always, (rim, rim), (0, 1)))
    return Dense(rng.random((size, size, 1)) < 0.05 ** rng.uniform(1, 1.7))


class Examples:
    """A batch of crops as the network sees them, and as its answer is judged."""

    def __init__(self, crops: Tensor, cfa: CFA, rim: int, how: Conditions) -> None:
        size = crops.shape[1]
        whole = Region.whole((size, size))
        self.inner, self.how = whole.grown(-rim), how
        meta = Metadata(
            Domain.MOSAIC, whole.shape, cfa=cfa.shifted(-rim, -rim), missing=how.missing
        )
        if how.camera:
            truth, mosaic, meta = self._photograph(crops, meta, how.camera)
        else:
            meta, truth = meta.replace(transfer="srgb"), crops
            mosaic = Pipeline([Demosaic()]).reverse(crops, meta).pixels
        stage = Demosaic(noise=NoiseTerms.of(meta.noise) if meta.noise else None)
        self.job: Job = stage.job(meta)
        self.mosaic = Executor(mosaic, stage.preparation(self.job)).render()
        signal, doubt = inputs(self.job, self.mosaic, whole.grid)
        self.signal, self.doubt = signal.movedim(-1, 1), self.inner.cut(doubt).movedim(-1, 1)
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
        return torch.as_tensor(SHOWN.encode(arrays.mix(rgb, matrix)))

    def _photograph(
        self, crops: Tensor, meta: Metadata, camera: Camera
    ) -> tuple[Tensor, Tensor, Metadata]:
        """Balanced camera RGB, the balanced mosaic made of it, and its metadata."""
        how = self.how
        look = Pipeline([Ccm(matrix=camera.ccm), Gamma(curve=2.2), Tone(contrast=how.contrast)])
        scene = look.reverse(crops, Metadata(Domain.CAMERA_RGB, meta.shape, 3)).pixels
        balance = WhiteBalance(gains=camera.white_balance)
        clip = crops.new_tensor(camera.white_balance)
        truth = torch.minimum(scene * crops.new_tensor(how.gains), clip / clip.min())
        sensor = [
            SensorNoise(seed=how.seed),
            BlockGains(gains=how.block_gains),
            balance,
            Demosaic(),
        ]
        raw = Pipeline(sensor).reverse(truth, meta.replace(noise=camera.metadata().noise))
        balanced = Pipeline([balance]).run(raw)
        return truth, balanced.pixels, balanced.meta
