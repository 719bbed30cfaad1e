"""One picture to one raw, with its ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.config.camera import (
    Camera,
    CrosstalkTerms,
    FringeTerms,
    NoiseTerms,
    block_gain_values,
    with_cfa,
)
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.fields import Product
from isp.grid.region import Grid, Shape
from isp.model.frame import Frame
from isp.model.metadata import Metadata, Noise
from isp.model.sensor import Defects, Levels
from isp.ops import Neighbourhood
from isp_stages.raw import defects
from isp_stages.raw.banding import Banding
from isp_stages.raw.crosstalk import Crosstalk
from isp_stages.raw.fringes import Fringes
from isp_stages.raw.noise import SensorNoise
from isp_tuning.synth.effects import SHADING_NODES, Effects
from isp_tuning.synth.random_camera import draw_camera
from isp_tuning.synth.shake import shaken

SHOT_RANGE = (1e-4, 1.2e-2)
# Added to a pipeline that lacks them, since the raw's file lists what they stand for.
CAMERA_STAGES = ("hdr_merge", "crosstalk", "lens_shading", "block_gains", "white_balance")


@dataclass(frozen=True)
class Capture:
    raw: Frame
    truth: Floats
    """Camera RGB just before the mosaic: linear, white-balanced, and blurred if the lens is."""
    parameters: dict[str, Any]
    """All that was drawn or given, as plain data."""


@dataclass(frozen=True)
class Synthesis:
    """Calling it with a picture (an array in sRGB, or a frame) and a seed gives a capture."""

    pipeline: Pipeline
    cfa: str | CFA | None = None
    """Default: the camera's, else Quad."""
    camera: Camera | Metadata | None = None
    """A camera file, whose gaps are drawn at random, or the metadata of a real raw."""
    effects: Effects = field(default_factory=Effects)
    bits: int | None = None
    """Default: the camera's levels, else 16."""

    def __post_init__(self) -> None:
        self.pipeline.check_reversible()
        names = [stage.name for stage in self.pipeline.stages]
        for needed in "black_level", "demosaic", "ccm":
            if needed not in names:
                raise SettingsError(
                    f"{self.pipeline.name} cannot make raws: it has no {needed} stage"
                )
        if self.cfa:
            CFA.parse(self.cfa)

    def __call__(
        self, picture: Array | Frame, seed: int | Sequence[int] = 0, burst_frame: int = 0
    ) -> Capture:
        """A `burst_frame` above 0 is a later frame of a handheld burst, by the same camera."""
        # A generator for each purpose, so that switching one effect on changes no other.
        rngs = np.random.default_rng(seed).spawn(3)
        effects = self.effects
        frame = picture if isinstance(picture, Frame) else Frame.from_rgb(picture)
        meta = self._camera(rngs[0], frame.meta.shape)
        meta = effects.draw(rngs[1], meta.cfa or CFA.parse("bayer")).override(meta)
        front, back = self._halves(int(rngs[2].integers(2**32)), burst_frame)
        middle = Plan(None, meta)
        for stage in front.stages:
            stage.add_to(middle)
        # The stages after the mosaic never see the overexposure. Their result is scaled instead.
        truth = back.reverse(frame, middle.meta).pixels
        if effects.overexpose:
            truth = truth * np.float32(2**effects.overexpose)
        if effects.blur:
            truth = Executor(truth, [_Blur(effects.blur)]).render()
        if burst_frame:
            truth = shaken(truth, rngs[2].spawn(burst_frame)[-1])
        raw = front.reverse(truth, meta)
        meta = back.describe_input(raw.meta)
        meta = meta.replace(baseline_exposure=meta.capture.baseline_exposure - effects.overexpose)
        codes, white = raw.pixels, meta.sensor.levels.white.astype(np.float32)
        codes = codes.clip(0, white) if effects.clip else codes
        stuck = _stuck(raw, codes)
        facts = {"effects": effects.model_dump(), "camera": describe(meta), "stuck": stuck}
        return Capture(Frame(codes.round() if effects.quantise else codes, meta), truth, facts)

    def _camera(self, rng: np.random.Generator, shape: Shape) -> Metadata:
        """The metadata of the raw to be made, before any drawn effect."""
        drawn, own = draw_camera(rng, SHOT_RANGE), self.camera or Camera()
        if isinstance(own, Camera):
            meta = own.over(drawn).metadata(self.cfa or own.cfa or "quad", shape)
        else:
            meta = own.resized(shape).replace(channels=1, exif={}, corrections=(), orientation=1)
            meta = with_cfa(meta, self.cfa or meta.cfa or "quad").replace(
                noise=meta.noise or drawn.metadata().noise,
                neutral=meta.capture.neutral_or_grey,
                defects=Defects(sites=meta.sensor.defects.sites),
            )
        levels = meta.sensor.levels
        if self.bits or levels.has_ops or levels.black.shape[2] > 1 or levels.white.max() <= 1:
            top = 2 ** (self.bits or 16)
            levels = Levels(np.full((1, 1, 1), top / 16), np.array([top - 1.0]))
        return meta.replace(
            levels=replace(levels, black_lines=None, white=levels.white[:1]),
            noise=self._noise(meta),
        )

    def _noise(self, meta: Metadata) -> Noise:
        """The effects' noise, else that of the pipeline's `noise` stage, else the camera's."""
        asked = SensorNoise(shot=self.effects.shot, read=self.effects.read)
        noise = asked.after(self._own_noise().after(meta)).noise or Noise.of(0, 0)
        return noise.scaled(self.effects.noise)

    def _own_noise(self) -> SensorNoise:
        stages = (stage for stage in self.pipeline.stages if isinstance(stage, SensorNoise))
        return next(stages, SensorNoise())

    def _halves(self, seed: int, burst_frame: int) -> tuple[Pipeline, Pipeline]:
        """The stages up to and including demosaic, with the sensor's effects, and the rest."""
        effects, given = self.effects, self.pipeline.stages
        stages = [stage for stage in given if not isinstance(stage, SensorNoise | Fringes)]
        names = [stage.name for stage in stages]
        start, end = names.index("black_level") + 1, names.index("demosaic") + 1
        rows = effects.row_noise or self._own_noise().rows
        # A burst's frames share their stuck samples, and each has noise of its own.
        fresh = seed + burst_frame
        added: list[Stage | str] = [
            defects.Defects(share=effects.defects or None, seed=seed),
            Banding(rows=rows or None, columns=effects.column_noise or None, seed=fresh),
            SensorNoise(seed=fresh),
            Crosstalk(share=effects.crosstalk, leak=0),
            *(name for name in CAMERA_STAGES if name not in names),
        ]
        # The lens moves the colours before the sensor samples them.
        lens = next((stage for stage in given if isinstance(stage, Fringes)), Fringes())
        return Pipeline([*stages[:start], *added, *stages[start:end], lens]), Pipeline(stages[end:])


def _stuck(raw: Frame, codes: Floats) -> list[list[float]]:
    """The row, column and code of each sample that the reverse made hot or dead."""
    stage = next(each for each in raw.record.stages if isinstance(each, defects.Defects))
    places = np.unique(np.vstack(stage.drawn(raw.meta.shape)), axis=0)
    return list(np.c_[places, codes[*places.T].round().astype(int)].tolist())


def describe(meta: Metadata) -> dict[str, Any]:
    """A raw's metadata as the content of a camera file."""
    neutral, black = np.asarray(meta.capture.neutral), meta.sensor.levels.black[..., 0]
    curve = meta.capture.look.tone_curve
    camera = Camera(
        cfa=str(meta.cfa),
        black_level=black.tolist() if black.size > 1 else black.item(),
        white_level=float(meta.sensor.levels.white[0]),
        white_balance=(neutral.max() / neutral).tolist(),
        ccm=meta.capture.profile.matrix(neutral).tolist() if meta.capture.profile else None,
        noise=NoiseTerms.of(meta.noise) if meta.noise else None,
        block_gains=block_gain_values(gains) if (gains := meta.sensor.block_gains) else None,
        crosstalk=CrosstalkTerms.of(leak) if (leak := meta.flaws.crosstalk) else None,
        fringes=FringeTerms.of(fringes) if (fringes := meta.flaws.fringes) else None,
        exposures=None if meta.sensor.exposures is None else meta.sensor.exposures.tolist(),
        defects=meta.sensor.defects.places.tolist(),
        missing=meta.sensor.defects.sites.tolist(),
        tone_curve=None if curve is None else curve.tolist(),
        shading=_shading_grid(meta),
        orientation=meta.geometry.orientation,
        baseline_exposure=meta.capture.baseline_exposure,
    )
    return camera.model_dump(mode="json", exclude_defaults=True)


def _shading_grid(meta: Metadata) -> list[Any] | None:
    if not meta.sensor.shading:
        return None
    count = max(SHADING_NODES, *meta.sensor.shading[0].nodes.shape[2:4])
    lines = (np.linspace(0, size - 1, count).round().astype(np.intp) for size in meta.shape)
    return list(Product(meta.as_rgb().sensor.shading).at(Grid(*lines)).tolist())


class _Blur(Neighbourhood):
    def __init__(self, deviation: float) -> None:
        self.taps = arrays.gaussian(deviation, 3)
        self.margin = len(self.taps) // 2

    def filter(self, pixels: Array, grid: Grid) -> Array:
        return arrays.blur(pixels, self.taps)
