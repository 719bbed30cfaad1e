"""What the network is fed and what is made of its answer, alike in training and in use."""

from isp.arrays import Array
from isp.grid.region import Grid
from isp_stages.demosaic.job import Job

# sRGB values go below zero, where companded ones hardly lie, so the network can tell them apart.
SRGB_SHIFT = -1.0
# No deviation is negative, so one plane can tell of noise and of missing samples.
MISSING = -0.1


def inputs(job: Job, mosaic: Array, grid: Grid) -> tuple[Array, Array]:
    """The signal, and each sample's noise deviation."""
    noise_sigma = job.deviation(mosaic, grid)
    if missing := job.meta.sensor.missing:
        noise_sigma = noise_sigma + missing.at(grid, noise_sigma) * (MISSING - noise_sigma)
    return (mosaic if job.compander else mosaic + SRGB_SHIFT), noise_sigma


def output(job: Job, rgb: Array) -> Array:
    return rgb if job.compander else rgb - SRGB_SHIFT
