"""Keeps what stages measure steady over the frames of a recording, so that it does not flicker."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isp.arrays import Floats
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.stage import Stage


class Measured(NamedTuple):
    """What `steady_pipelines` needs of one frame."""

    stages: dict[int, Stage]
    """The resolved stages that are `steadied` or `constant`, by their place in the pipeline."""
    findings: tuple[str, ...]
    """The names of the `constant` ones that report a flaw."""

    @classmethod
    def of(cls, plan: Plan) -> Measured:
        resolved = plan.record.stages
        return cls(
            {place: each for place, each in enumerate(resolved) if each.steadied or each.constant},
            tuple(each.name for each in resolved if each.constant and each.summary(plan.source)),
        )


def steady_pipelines(
    pipeline: Pipeline, frames: Sequence[Measured], deviation: float | None
) -> list[Pipeline]:
    """Return a pipeline for each frame, with each stage's `steadied` parameters filled in.

    They are smoothed by a Gaussian whose `deviation` is in frames, or for None locked at their
    medians. A parameter that some frame leaves open stays as each frame has it. The `constant`
    stages are those of one typical frame.
    """
    columns: list[list[Stage]] = []
    typical = _typical(frames)
    for place, stage in enumerate(pipeline.stages):
        column = [frame.stages.get(place, stage) for frame in frames]
        if stage.constant and not stage.has_tables:
            # Where the frames agree, each measures again, and so gives its notice.
            agree = len(set(map(repr, column))) == 1
            column = [stage if agree else typical.stages[place]] * len(column)
        series = {
            name: _steadied(np.array(values, float), deviation).tolist()
            for name in stage.steadied
            if None not in (values := [getattr(each, name) for each in column])
        }
        if series:
            rows = (dict(zip(series, row)) for row in zip(*series.values()))
            column = [each.replace(**row) for each, row in zip(column, rows)]
        columns.append(column)
    return [Pipeline([column[i] for column in columns], pipeline.name) for i in range(len(frames))]


def _typical(frames: Sequence[Measured]) -> Measured:
    """The frame with the commonest findings, and then values.

    It is one for all stages, since each measures what the earlier ones have left.
    """
    values = [[repr(each) for each in frame.stages.values() if each.constant] for frame in frames]
    counts = Counter(value for own in values for value in own)
    findings = Counter(frame.findings for frame in frames)
    ranks = [
        (findings[frame.findings], len(frame.findings), sum(counts[value] for value in own))
        for frame, own in zip(frames, values)
    ]
    return frames[ranks.index(max(ranks))]


def _steadied(series: Floats, deviation: float | None) -> Floats:
    """Filter along the first axis."""
    if deviation is None:
        return np.broadcast_to(np.median(series, 0), series.shape)
    if not deviation:
        return series
    from scipy.ndimage import gaussian_filter1d

    # Mirrored, since a repeated end would give one frame's jitter half of the weight.
    smooth = gaussian_filter1d(series, min(deviation, len(series)), 0, mode="reflect")
    # Rounding may not carry a value past its parameter's bound.
    return np.asarray(smooth.clip(series.min(0), series.max(0)))
