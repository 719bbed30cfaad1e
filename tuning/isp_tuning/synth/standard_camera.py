"""The camera on which methods are measured."""

import numpy as np

from isp.config.camera import Camera, NoiseTerms

CAMERA_FROM_SRGB = np.array([[0.60, 0.35, 0.05], [0.10, 0.80, 0.10], [0.03, 0.37, 0.60]])
GAINS = (2.1, 1.0, 1.7)
BLACK, WHITE = 4096, 65535
# The shot noise at which methods are scored on noisy pictures.
NOISY = 1e-3


def noise_terms(shot: float) -> NoiseTerms:
    """Read noise grows with the square of the gain, and shot noise with the gain."""
    return NoiseTerms(shot=shot, read=4 * shot * shot)


def standard_camera(shot: float) -> Camera:
    red, green, blue = ((r, g, b) for r, g, b in np.linalg.inv(CAMERA_FROM_SRGB).tolist())
    return Camera(
        black_level=BLACK,
        white_level=WHITE,
        white_balance=GAINS,
        ccm=(red, green, blue),
        noise=noise_terms(shot),
    )
