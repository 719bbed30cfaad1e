"""A stage and a demosaic method. Install this folder with pip, and `isp stages` lists them."""

import numpy as np

from isp import Domain, Metadata, Stage, colour
from isp.ops import Matrix, Op
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.lmmse import lmmse


class Saturation(Stage):
    """Makes colours stronger or paler."""

    name = "saturation"
    takes = (Domain.WORKING_RGB,)

    amount: float = 1.2

    def ops(self, meta: Metadata) -> list[Op]:
        return [Matrix(self.amount * np.eye(3) + (1 - self.amount) * colour.LUMA)]


def grey(job: Job) -> list[Op]:
    """Demosaics to black and white."""
    return [*lmmse(job), Matrix(np.full((3, 3), 1 / 3))]
