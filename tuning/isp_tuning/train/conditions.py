"""Draws the camera, the light and the flaws under which a batch is photographed."""

from dataclasses import dataclass

import numpy as np

from isp.config.camera import Camera
from isp.grid.cfa import CFA
from isp.grid.fields import Dense, Field, Periodic
from isp_stages.demosaic.unified.architecture import standard
from isp_tuning.synth.random_camera import draw_camera
from isp_tuning.train.recipe import Mix

HYBRID_EVS = np.diag([0, 1, 0, 1]).astype(np.float32)[..., None]
# Of a batch that is out of focus. The rest stay sharp, as the subject does.
DEFOCUSED_SHARE = 0.6


@dataclass(frozen=True)
class Flaws:
    """How a sensor and its lens differ from what the network is told. Zero is flawless."""

    defocused: float = 0
    """The share of the crops whose photosites see the scene shifted."""
    fringes: float = 0
    """The deviation of red's and blue's shift, in pixels."""
    block_gains: list[list[float]] | None = None
    leak: tuple[float, float] = (0, 0)
    """The share of each sample that came through each neighbour's filter, down and across."""
    rows: float = 0
    """The deviation of each row's offset, over that of the read noise."""
    bits: int | None = None
    clips_black: bool = False
    stated_noise: tuple[float, ...] = (1, 1)
    """The noise model's shot and read terms, over the true ones."""

    @classmethod
    def draw(cls, rng: np.random.Generator, mix: Mix, cfa: CFA) -> Flaws:
        fringes, uneven, leaky, rows, coarse, wrong = rng.random(6) < mix.flawed
        block = cfa.block or 1
        # Light that falls in at a slant tilts the gains across each block.
        down, across = (np.arange(side) % block - (block - 1) / 2 for side in cfa.period)
        tilt = rng.normal(0, 0.015 / block, 2)
        gains = rng.normal(1, 0.02 * rng.random() ** 2, cfa.period)
        gains += tilt[0] * down[:, None] + tilt[1] * across
        return cls(
            DEFOCUSED_SHARE * (rng.random() < mix.defocused / DEFOCUSED_SHARE),
            0.25 * rng.random() ** 2 * fringes,
            gains.tolist() if uneven else None,
            (rng.normal(0, 0.005) * leaky, rng.normal(0, 0.005) * leaky),
            rng.uniform(0, 0.4) * rows,
            int(rng.choice([10, 12, 12, 14])) if coarse else None,
            bool(coarse and rng.random() < 0.4),
            tuple(np.exp(rng.normal(0, [0.2, 0.5]) * wrong)),
        )


FLAWLESS = Flaws()


@dataclass(frozen=True)
class Conditions:
    """One way of photographing a batch. Without a camera, sRGB is mosaicked as it is."""

    camera: Camera | None = None
    contrast: float = 1
    gains: tuple[float, float, float] = (1, 1, 1)
    """Exposure, and an error of white balance."""
    backlight: float = 0
    """How many stops darker one side of each crop is."""
    flaws: Flaws = FLAWLESS
    missing: Field | None = None
    seed: int = 0

    @classmethod
    def draw(cls, rng: np.random.Generator, mix: Mix, cfa: CFA, own: Camera) -> Conditions:
        stops = rng.uniform(-7, 0) if rng.random() < mix.dark else rng.uniform(-0.7, 0.5)
        stops = rng.uniform(0.5, 2) if rng.random() < 0.04 else stops
        backlight = rng.uniform(1, 6) * (rng.random() < mix.backlit)
        stops = max(stops, backlight - 7)
        # A dark frame at the highest noise holds nothing to learn from.
        low, high = (shot * 2 ** (0.6 * min(stops - backlight, 0)) for shot in mix.shot)
        drawn = draw_camera(rng, (low, high))
        camera, noisy = own.over(drawn).with_one_matrix(), rng.random() < mix.noisy
        tint = rng.normal(0, rng.choice([0.03, 0.3], p=[0.75, 0.25]), 3)
        red, green, blue = 2**stops * np.exp(tint - tint[1])
        return cls(
            camera if noisy else camera.model_copy(update={"noise": None}),
            min(rng.uniform(0.2, 1.5), 1),
            (red, green, blue),
            backlight,
            # Without noise the measured samples pass through, with any flaw that they have.
            Flaws.draw(rng, mix, cfa) if noisy else FLAWLESS,
            seed=int(rng.integers(2**32)),
        )


def draw_missing(
    rng: np.random.Generator, mix: Mix, cfa: CFA, radius: int, size: int, own: Camera
) -> Field | None:
    """Samples to leave out of crops that start `radius` before the origin of `cfa`."""
    always, meta = None, own.missing and own.metadata()
    if meta and meta.cfa and standard(meta.cfa) == cfa:
        down, across = meta.cfa.origin
        always = np.roll(meta.sensor.bad_sites(meta.shape).tile, (-down, -across), (0, 1))
    if always is None and rng.random() >= mix.missing:
        return None
    if always is None and cfa.name == "quad" and rng.random() < 0.3:
        always = HYBRID_EVS
    if always is not None:
        return Periodic(np.roll(always, (radius, radius), (0, 1)))
    return Dense(rng.random((size, size, 1)) < 0.05 ** rng.uniform(1, 1.7))
