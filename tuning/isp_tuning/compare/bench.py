"""Runs the sides over the inputs and gathers the figures."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from isp.batch.item import Item, Outcome
from isp.engine.pipeline import Pipeline
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.model.frame import Frame
from isp_tuning import metrics
from isp_tuning.compare import memory, probes, summary
from isp_tuning.compare.inputs import Inputs, Subject
from isp_tuning.compare.sides import Side
from isp_tuning.compare.views import View

SWEEP_SHOTS, SWEEP_PICTURES, VIEWS = (1e-5, 1e-4, 1e-3, 1e-2), 4, 12
# Nothing here measures the frame, so a picture is the truth of its own raw.
PLAIN = ["black_level", "white_balance", "demosaic", "ccm", "gamma"]


def common_pipeline(real: bool) -> Pipeline:
    """The stages that all sides share by default, for real raws or for synthetic ones."""
    if not real:
        return Pipeline(PLAIN, "plain")
    # A warp would move the CFA's frequencies, which are to be measured.
    return Pipeline.load("full").without("lens_profile")


@dataclass
class Bench:
    """The sides of one comparison, and what has been measured of them so far."""

    inputs: Inputs
    common: Pipeline
    sides: list[Side]
    real: bool
    """Whether the inputs are real raws, which have no ground truth."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    zone_plates: list[np.ndarray] = field(default_factory=list)
    _notices: dict[str, None] = field(default_factory=dict)
    _sweeps: list[list[list[float]]] = field(default_factory=list)
    _largest: tuple[Frame, CFA] | None = None

    def results(self, outcomes: list[Outcome[None]]) -> dict[str, Any]:
        """All figures as plain data, once an input is measured. Failures become notices."""
        assert self._largest
        left_out = [
            f"left out {error.replace(str(item.source), self._names[item.number])}"
            for item, _, error, _ in outcomes
            if error
        ]
        (raw, cfa), shot = self._largest, 0 if self.real else self.inputs.shot
        sides = summary.by_side(self.rows)
        verdict = ["The frames are Bayer already, so remosaicking changes nothing."]
        verdict = verdict if cfa.block == 1 and "remosaic" in sides else []
        for index, side in enumerate(self.sides):
            figures, rings = probes.resolution(side, cfa, shot)
            self.zone_plates.append(rings)
            sides[side.name] |= figures | {
                "description": side.description,
                "peak_megabytes": memory.peak_megabytes(side, raw),
                "against_noise": np.mean(self._sweeps, 0)[:, index].tolist(),
            }
        return {
            "verdict": verdict
            + summary.verdict(sides, self.key, len(self.rows) // len(self.sides)),
            "cfa": cfa.describe(),
            "pipeline": [stage.name for stage in self.common.stages],
            "shot_noise": None if self.real else shot,
            "key": self.key,
            "sides": sides,
            "sweep_shot_noise": SWEEP_SHOTS,
            "remosaic_noise": probes.noise_correlation(cfa),
            "pictures": self.rows,
            "notices": [*self._notices, *left_out],
        }

    @property
    def key(self) -> str:
        """The name of the measure that decides the verdict."""
        return "false_colour" if self.real else "psnr"

    @cached_property
    def _names(self) -> list[str]:
        return _short_names(self.inputs.paths)

    def measure(self, item: Item) -> None:
        """Runs one input through every side, and adds its figures to the bench's."""
        path, name, seed = item.source, self._names[item.number], item.number
        source = self.inputs.load(path)
        if isinstance(source, Frame) != self.real:
            raise SettingsError(f"{path}: raws and ordinary pictures cannot be compared in one run")
        if len(self._sweeps) < SWEEP_PICTURES:  # first, so that no side is timed cold
            subjects = (self.inputs.noisier(source, self.common, shot) for shot in SWEEP_SHOTS)
            self._sweeps.append(
                [[self._score(side, s)[0][self.key] for side in self.sides] for s in subjects]
            )
        subject = self.inputs.subject(source, self.common, seed)
        scores, results, cfas = zip(*(self._score(side, subject) for side in self.sides))
        if len({result.shape for result in results}) > 1:
            raise SettingsError(f"{path}: the sides give pictures of different sizes")
        self.rows += [
            {"picture": name, "side": s.name, **row} for s, row in zip(self.sides, scores)
        ]
        self.views.append(View.of(name, list(results), subject.truth))
        self.views = sorted(self.views, key=lambda view: -view.difference)[:VIEWS]
        if self._largest is None or subject.raw.pixels.size > self._largest[0].pixels.size:
            self._largest = subject.raw, cfas[0]

    def _score(self, side: Side, subject: Subject) -> tuple[dict[str, float], np.ndarray, CFA]:
        start = perf_counter()
        result, plan = side.develop(subject.raw)
        seconds, cfa = perf_counter() - start, plan.source.cfa
        assert cfa
        self._notices |= dict.fromkeys(plan.notices)
        if subject.truth is None:
            scores = metrics.without_truth(result, cfa)
        elif result.shape == subject.truth.shape:
            scores = metrics.against_truth(result, subject.truth)
        else:
            raise SettingsError(
                f"the side {side.name} changes the picture's size, so it has no truth"
            )
        return scores | {"seconds": seconds}, result, cfa


def _short_names(paths: list[Path]) -> list[str]:
    """File names without their folders, which a shared report should not give away."""
    names = [path.name for path in paths]
    return [
        f"{n} ({names[: i + 1].count(n)})" if names.count(n) > 1 else n for i, n in enumerate(names)
    ]
