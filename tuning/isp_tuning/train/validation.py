"""The fixed conditions under which held-out pictures are scored."""

from torch import Tensor

from isp.config.camera import NoiseTerms
from isp_tuning.synth.standard_camera import NOISY, noise_terms, standard_camera
from isp_tuning.train import optics
from isp_tuning.train.conditions import Conditions

SIZE = 192


def _raw(noise: NoiseTerms | None, stops: float = 0) -> Conditions:
    camera = standard_camera(0).model_copy(update={"noise": noise})
    return Conditions(camera, gains=(2**stops,) * 3)


PROTOCOLS = {
    "srgb": (Conditions(), 1),
    "raw": (_raw(None), 1),
    "noisy": (_raw(noise_terms(NOISY)), 1),
    "shade": (_raw(NoiseTerms(shot=2e-5, read=1e-8), -6), 3),
    "night": (_raw(noise_terms(5e-3), -2), 3),
}
"""How the pictures are photographed, and how many times they are enlarged first."""


def crops(tiles: Tensor, size: int, zoom: int) -> Tensor:
    """The corners of 8-bit tiles, with white at 1."""
    side = size // zoom
    return optics.resized(tiles[:, :side, :side] / 255, size).clamp(0, 1)
