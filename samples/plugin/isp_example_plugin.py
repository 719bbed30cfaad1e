"""A stage and three demosaic methods. Install this folder with pip, and `isp stages` lists them."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from isp import CFA, Domain, Metadata, Stage, colour
from isp.ops import Matrix, Op
from isp_stages.demosaic.array_method import ArrayMethod
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.lmmse import lmmse


class Saturation(Stage):
    """Makes colours stronger or paler."""

    name = "saturation"
    takes = (Domain.WORKING_RGB,)

    amount: float = 1.2

    def ops(self, meta: Metadata) -> list[Op]:
        return [Matrix(self.amount * np.eye(3) + (1 - self.amount) * colour.LUMA)]


def soft(
    mosaic: np.ndarray, cfa: CFA, *, radius: Annotated[float, Field(ge=0.2, le=4)] = 0.4
) -> np.ndarray:
    """Blurs each colour's samples by a Gaussian whose deviation is `radius` periods of the CFA."""
    repeats = np.floor_divide(mosaic.shape, cfa.period)
    masks, sigma = np.tile(cfa.masks, (*repeats, 1)), radius * max(cfa.period)
    samples = cv2.GaussianBlur(mosaic[..., None] * masks, (0, 0), sigma)
    return samples / cv2.GaussianBlur(masks, (0, 0), sigma)


class EdgeAware(ArrayMethod):
    """OpenCV's edge-aware method. It knows Bayer alone, so the stage remosaics other CFAs."""

    cfas = ("bayer",)

    def demosaic(self, mosaic: np.ndarray, cfa: CFA) -> np.ndarray:
        codes = (mosaic * 65535).round().astype(np.uint16)
        return cv2.demosaicing(codes, cv2.COLOR_BayerRGGB2RGB_EA) / np.float32(65535)


def grey(job: Job) -> list[Op]:
    """Demosaics to black and white."""
    return [*lmmse(job), Matrix(np.full((3, 3), 1 / 3))]
