"""Draws plausible cameras. The ranges widen those of Brooks et al. 2019."""

import numpy as np

from isp.config.camera import Camera, NoiseTerms
from isp_tuning.synth.standard_camera import BLACK, WHITE

# The share of each sRGB primary that leaks into the other two channels, from little to much.
LEAK_LOW = np.array([[0, 0.15, 0.00], [0.03, 0, 0.05], [0.00, 0.15, 0]])
LEAK_HIGH = np.array([[0, 0.42, 0.10], [0.17, 0, 0.20], [0.07, 0.42, 0]])


def draw_camera(rng: np.random.Generator, shot_range: tuple[float, float]) -> Camera:
    """A camera under some light from tungsten to shade, with log-uniform shot noise."""
    leak = rng.uniform(LEAK_LOW, LEAK_HIGH)
    warmth = rng.normal(0, 0.25)
    red, blue = np.exp(rng.normal([0.7 - warmth, 0.55 + warmth], 0.12)).clip(1)
    shot = np.exp(rng.uniform(*np.log(shot_range)))
    read = np.exp(1.7 * np.log(shot) + rng.normal(-1, 0.9))
    return Camera(
        black_level=BLACK,
        white_level=WHITE,
        white_balance=(red, 1, blue),
        ccm=np.linalg.inv(leak + np.diag(1 - leak.sum(1))).tolist(),
        noise=NoiseTerms(shot=shot, read=read),
    )
