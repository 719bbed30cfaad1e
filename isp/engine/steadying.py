"""Keeps what stages measure steady over the frames of a recording, so that it does not flicker."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from isp.arrays import Floats
from isp.engine.pipeline import Pipeline
from isp.engine.stage import Stage

type Measured = dict[int, Stage]
"""One frame's resolved stages that are `steadied` or `constant`, by their place in the pipeline."""


def measured(resolved: Sequence[Stage]) -> Measured:
    """Pick from a frame's resolved stages what `steady_pipelines` needs."""
    return {
        place: stage for place, stage in enumerate(resolved) if stage.steadied or stage.constant
    }


def steady_pipelines(
    pipeline: Pipeline, frames: Sequence[Measured], deviation: float | None
) -> list[Pipeline]:
    """Return a pipeline for each frame, with each stage's `steadied` parameters filled in.

    They are smoothed by a Gaussian whose `deviation` is in frames, or for None locked at their
    medians. A parameter that some frame leaves open stays as each frame has it.
    """
    columns: list[list[Stage]] = []
    for place, stage in enumerate(pipeline.stages):
        column = [frame.get(place, stage) for frame in frames]
        if stage.constant:
            # Where the frames agree, each measures again, and so gives its notice.
            ((commonest, count),) = Counter(map(repr, column)).most_common(1)
            chosen = next(each for each in column if repr(each) == commonest)
            column = [stage if count == len(column) else chosen] * len(column)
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
