"""Runs the sides over the inputs and gathers the figures."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from isp.batch.item import Item, Outcome
from isp.engine.devices import cores
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.model.frame import Frame
from isp_tuning import metrics
from isp_tuning.compare import memory, probes, provenance, summary, verdict, withheld
from isp_tuning.compare.inputs import Inputs, Subject
from isp_tuning.compare.sides import Side
from isp_tuning.compare.views import View
from isp_tuning.evaluate.specs import numbered
from isp_tuning.evaluate.truth import shown
from isp_tuning.metrics.catalogue import (
    COSTS,
    WITH_TRUTH,
    WITHOUT_TRUTH,
    Measure,
    PluggedMeasure,
)

SWEEP_SHOTS, VIEWS = (1e-5, 1e-4, 1e-3, 1e-2), 12
# Nothing here measures the frame, so a picture is the truth of its own raw.
PLAIN = ["black_level", "white_balance", "demosaic", "ccm", "gamma"]
ROUTE_STAGES = ("bin", "demosaic", "mosaic", "upscale")


def common_pipeline(raw_files: bool) -> Pipeline:
    """The stages that all sides share by default, for raw files or for pictures."""
    if not raw_files:
        return Pipeline(PLAIN, "plain")
    # A warp would move the CFA's frequencies, which are to be measured.
    return Pipeline.load("full").without("lens_profile")


@dataclass
class Bench:
    """The sides of one comparison, and what has been measured of them so far."""

    inputs: Inputs
    common: Pipeline
    sides: list[Side]
    resample: CFA | None = None
    """The blocks in which a Bayer raw is sampled again."""
    plug_ins: list[PluggedMeasure] = field(default_factory=list)
    agreement: bool = False
    """Whether inputs with a truth get the measures that need none, too."""
    swept: int = 4
    """How many of the first inputs are also scored at other levels of noise."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    zone_plates: list[np.ndarray] = field(default_factory=list)
    _notices: dict[str, list[str]] = field(default_factory=dict)
    _resampled: list[str] = field(default_factory=list)
    _colours: dict[str, np.ndarray] = field(default_factory=dict)
    _sweeps: list[list[list[float]]] = field(default_factory=list)
    _largest: tuple[Frame, CFA] | None = None

    @property
    def has_truth(self) -> bool:
        """Whether the results are scored against a truth."""
        return self.inputs.kind != "raws"

    @property
    def key(self) -> str:
        """The name of the measure that decides the verdict."""
        return "psnr" if self.has_truth else "withheld"

    @property
    def measures(self) -> dict[str, Measure]:
        """Those that were taken of the inputs, once one is measured."""
        known = WITH_TRUTH | self._without_truth
        return {key: measure for key, measure in known.items() if key in self.rows[0]} | COSTS

    def measure(self, item: Item) -> None:
        """Runs one input through every side, and adds its figures to the bench's."""
        name, seed = self._names[item.number], self.inputs.seed + item.number
        source = self.inputs.load(item.source, self.resample)
        sweep = []
        if len(self._sweeps) < self.swept:  # first, so that no side is timed cold
            noisier = (self.inputs.noisier(source, self.common, shot) for shot in SWEEP_SHOTS)
            sweep = [list(map(self._key_scores, noisier))]
        subject = self.inputs.subject(source, self.common, item.number)
        del source
        results, plans, seconds = zip(*(_timed(side, subject.raw) for side in self.sides))
        if len({result.shape for result in results}) > 1:
            raise SettingsError(f"{item.source}: the sides give pictures of different sizes")
        truths = self._truths(subject, plans)
        blind = self.agreement or not truths
        mosaics, cfa, rows = withheld.sample(plans[0]) if blind else [], plans[0].source.cfa, []
        for i, (side, result, plan) in enumerate(zip(self.sides, results, plans)):
            scores = metrics.against_truth(result, truths[i]) if truths else {}
            if blind:
                scores |= withheld.score(side.pipeline, plan, mosaics, seed)
                scores |= metrics.without_truth(result, cfa)
            scores |= {plug_in.name: plug_in(result) for plug_in in self.plug_ins}
            facts = provenance.of_run(plan) | {"seed": seed, "resampled": subject.resampled}
            rows.append(
                {"picture": name, "side": side.name, **scores, "seconds": seconds[i]} | facts
            )
        view = View.of(name, list(results), truths[0] if truths else None)
        self._colours[name] = verdict.colour_differences(results)
        self.rows += rows
        self._sweeps += sweep
        self._resampled += [name] * subject.resampled
        for notice in dict.fromkeys(notice for plan in plans for notice in plan.notices):
            self._notices.setdefault(notice, []).append(name)
        self.views = sorted([*self.views, view], key=lambda view: -view.difference)[:VIEWS]
        if self._largest is None or subject.raw.pixels.size > self._largest[0].pixels.size:
            self._largest = subject.raw, cfa

    def results(self, outcomes: list[Outcome[None]]) -> dict[str, Any]:
        """All figures as plain data, once an input is measured. Failures become notices."""
        assert self._largest
        (raw, cfa), kind = self._largest, self.inputs.kind
        shot = self.inputs.shot if kind == "pictures" else None
        sides = summary.by_side(self.rows, self.measures)
        with ThreadPoolExecutor(min(cores(), 2)) as pool:
            peaks = pool.map(lambda side: memory.peak_megabytes(side, raw), self.sides)
            charts = [probes.resolution(side, cfa, shot or 0) for side in self.sides]
            noise = probes.noise_correlation(cfa) if (cfa.block or 1) > 1 else {}
        for index, (side, peak, (figures, rings)) in enumerate(zip(self.sides, peaks, charts)):
            self.zone_plates.append(rings)
            sides[side.name] |= figures | {
                "description": side.description,
                "peak_megabytes": peak,
                "against_noise": np.mean(self._sweeps, 0)[:, index].tolist(),
                **provenance.of_pipeline(side.pipeline),
            }
        blind = {k: m for k, m in self._without_truth.items() if k in self.rows[0]}
        camera = self.inputs.camera
        return {
            "verdict": verdict.ranking(sides, self.has_truth, len(self._colours))
            + verdict.casts(sides, self._colours)
            + ([] if self.has_truth else verdict.patterns(sides)),
            "conditions": self._conditions(),
            "notices": self._all_notices(outcomes),
            "version": provenance.VERSION,
            "seed": self.inputs.seed,
            "inputs": kind,
            "cfa": cfa.describe(),
            "camera": camera and camera.model_dump(mode="json", exclude_none=True),
            "pipeline": [stage.name for stage in self.common.stages],
            "shot_noise": shot,
            "key": self.key,
            "sides": sides,
            "agreement": summary.agreement(self.rows, blind) if self.has_truth else {},
            "sweep_shot_noise": SWEEP_SHOTS,
            "remosaic_noise": noise,
            "pictures": self.rows,
        }

    @cached_property
    def _names(self) -> list[str]:
        """File names without their folders, which a shared report should not give away."""
        return numbered([path.name for path in self.inputs.paths])

    @property
    def _without_truth(self) -> dict[str, Measure]:
        return WITHOUT_TRUTH | {plug_in.name: plug_in.measure for plug_in in self.plug_ins}

    def _truths(self, subject: Subject, plans: Sequence[Plan]) -> list[np.ndarray]:
        """The truth in each side's look, or nothing."""
        if not subject.truth:
            return []
        shared = [stage.name for stage in self.common.stages]
        return [subject.truth.shown(plan, shared) for plan in plans]

    def _key_scores(self, subject: Subject) -> list[float]:
        plans = [side.pipeline.plan(subject.raw) for side in self.sides]
        if truths := self._truths(subject, plans):
            return [metrics.psnr(shown(plan), truth) for plan, truth in zip(plans, truths)]
        mosaics = withheld.sample(plans[0])
        return [
            withheld.score(side.pipeline, plan, mosaics, self.inputs.seed)["withheld"]
            for side, plan in zip(self.sides, plans)
        ]

    def _conditions(self) -> list[str]:
        """What was compared, and against what."""
        cfas, shot = ", ".join(dict.fromkeys(row["cfa"] for row in self.rows)), self.inputs.shot
        noise = f"with shot noise {shot:g} and read variance {4 * shot * shot:g}, where white is 1"
        scored = "The truth gets the same look as the raw, and is compared in 8-bit sRGB."
        sentences = {
            "pictures": [
                f"Each picture was made into a synthetic raw ({cfas}), "
                f"{noise if shot else 'without noise'}. {scored}"
            ],
            "synthetic raws": [
                f"These are synthetic raws ({cfas}) with their truth beside them. "
                f"No noise was added. {scored}"
            ],
            "raws": [
                f"These raw files ({cfas}) have no truth, and no noise was added. The verdict "
                "rests on the measures that mostly rank sides as PSNR does on synthetic raws."
            ],
        }[self.inputs.kind]
        if self._resampled:
            sentences.append(
                f"{_some(self._resampled)}: Bayer, so binned to RGB at half size and sampled again "
                f"as {self.resample}. That keeps the camera's colour and noise, but it is sharper "
                "than a real sensor of that kind, and has no flaw within a block."
            )
        return sentences

    def _all_notices(self, outcomes: list[Outcome[None]]) -> list[str]:
        notices = [f"{_some(names)}: {notice}" for notice, names in self._notices.items()]
        others = [[s for s in x.pipeline.stages if s.name not in ROUTE_STAGES] for x in self.sides]
        if any(stages != others[0] for stages in others):
            notices.append(
                "the sides differ in more than demosaicking. "
                + (
                    "Each is scored against the truth in its own look, and the first's is shown"
                    if self.has_truth
                    else "The withheld samples, and so the verdict, judge the demosaicking alone"
                )
            )
        return notices + [
            f"left out {error.replace(str(item.source), self._names[item.number])}"
            for item, _, error, _ in outcomes
            if error
        ]


def _timed(side: Side, raw: Frame) -> tuple[np.ndarray, Plan, float]:
    start = perf_counter()
    return *side.develop(raw), perf_counter() - start


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} more"
