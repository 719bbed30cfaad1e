"""Crops of a capture as the network is fed them: as they are, and with their pattern removed."""

from itertools import product
from math import ceil, sqrt

import numpy as np

from isp.arrays import Floats
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.errors import InputError
from isp.grid.region import Region
from isp.model.frame import Frame
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.stage import Demosaic
from isp_stages.demosaic.unified.inputs import inputs
from isp_stages.demosaic.unified.weights import Weights
from isp_stages.raw.block_gains import BlockGains
from isp_tuning.adapt.evening import anchored, evened
from isp_tuning.mosaics import spread_mosaics, step_before_demosaicking

CROP, PART = 64, 480

type Example = tuple[Floats, Floats]
"""The signal, (2, rows, columns), and the noise's deviation, which lacks the signal's margin.
Each is first as captured, and then evened."""


def crops(plan: Plan, start: Weights, pixels: float) -> list[Example]:
    """About so many `pixels` of the capture, from squares that are spread over it."""
    stage, cfa = plan.steps[step_before_demosaicking(plan) + 1].stage, plan.source.cfa
    if not isinstance(stage, Demosaic) or cfa is None:
        raise InputError("it gives the network no mosaic of the sensor's own to adapt to")
    shape, (_, origin) = start.header.architecture, start.encoder_for(cfa)
    side, radius = CROP + -CROP % shape.step(cfa), shape.filter_radius(cfa)
    across, found = ceil(sqrt(pixels) / PART), []
    jobs, prepared = _prepared(plan, stage, across)
    compander = jobs[0].compander
    assert compander
    # Evening out each block by its neighbours blurs what a fit over the whole frame can mend.
    resolved, plain = list(plan.record.stages), prepared
    stages = [s.replace(local=False) if isinstance(s, BlockGains) else s for s in resolved]
    if stages != resolved:
        plain = _prepared(Pipeline(stages).plan(Frame(plan.pixels, plan.source)), stage, across)[1]
    even = evened([compander.decode(each)[..., 0] for each in plain], cfa)
    for job, given, linear in zip(jobs, prepared, even):
        whole = Region.whole(job.meta.shape)
        target = anchored(linear, compander.decode(given)[..., 0], cfa, job.meta.colour_gains)
        both = given, compander.encode(target[..., None])
        signal, noise_sigma = map(np.stack, zip(*(inputs(job, x, whole.grid) for x in both)))
        starts = (
            range(radius + (first - radius) % period, size - radius - side + 1, side)
            for first, period, size in zip(origin, cfa.period, whole.shape)
        )
        for top, left in product(*starts):
            crop = Region(top, left, top + side, left + side)
            found.append((crop.grown(radius).cut(signal)[..., 0], crop.cut(noise_sigma)[..., 0]))
    return found


def _prepared(plan: Plan, stage: Demosaic, across: int) -> tuple[list[Job], list[Floats]]:
    """Spread squares of the mosaic, balanced and companded as the network gets them."""
    mosaics = spread_mosaics(plan, PART, across)
    jobs = [stage.job(mosaic.meta) for mosaic in mosaics]
    pairs = zip(mosaics, jobs)
    return jobs, [Executor(m.pixels, stage.preparation(job)).render() for m, job in pairs]
