"""Compares routes from a mosaic to a picture and writes the report, as `isp compare` does."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isp.atomic import write_whole
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, PathName, Places, find_files
from isp.batch.inputs import existing_files, load_pipeline, named_files
from isp.batch.item import Item, Outcome
from isp.batch.outputs import Outputs
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import InputError, SettingsError, UnavailableError
from isp.grid.cfa import CFA
from isp_tuning import tables
from isp_tuning.compare import report
from isp_tuning.compare.bench import Bench, common_pipeline
from isp_tuning.compare.inputs import Inputs
from isp_tuning.compare.provenance import without_folders
from isp_tuning.compare.sides import DEFAULT, FOR_BLOCKS, Side
from isp_tuning.evaluate.specs import Spec, numbered
from isp_tuning.evaluate.truth import is_truth
from isp_tuning.metrics.catalogue import Measure, PluggedMeasure
from isp_tuning.pictures.files import SUFFIXES as PICTURE_SUFFIXES

FILES = ("report.html", "results.json", "results.csv")


@dataclass(frozen=True)
class Comparison:
    """The figures of a comparison, and how each input fared."""

    results: dict[str, Any]
    """The content of `results.json`: the `verdict`, each of the `sides`, and the `pictures`."""
    outcomes: list[Outcome[None]]
    measures: dict[str, Measure]
    """The label, unit and direction of each measure that was taken of the inputs."""


def compare_sides(
    inputs: Places,
    output: PathName | None = None,
    *,
    sides: Sequence[str] | None = None,
    cfa: str | None = None,
    noise: float = 1e-3,
    pipeline: Pipeline | PathName | None = None,
    overrides: Mapping[str, Any] | None = None,
    camera: Camera | PathName | None = None,
    resample: str | None = None,
    measures: Sequence[str] = (),
    agreement: bool = False,
    seed: int = 0,
    batch: Batch | None = None,
) -> Comparison:
    """Runs pictures or raws through each side, and writes the report into `output` if given.

    `sides` are written as for `--side`, and share `pipeline` with its `overrides`. `noise` is the
    shot noise of raws made from pictures, with the white level at 1. `resample`, `measures`,
    `agreement` and `seed` are as the command's options. Since the sides are timed, the inputs take
    turns on this machine, whatever `batch` says of jobs, clusters and resuming.
    """
    batch = replace(batch or Batch(), jobs=1, scheduler=None, resume=False)
    specs = list(dict.fromkeys(sides or DEFAULT))
    if len(specs) < 2:
        raise SettingsError("give two or more different --side options, or none")
    kinds = PICTURE_SUFFIXES | RAW_SUFFIXES, PLAIN_SUFFIXES
    paths = list(find_files(inputs, *kinds, leave_out=is_truth))
    subjects = Inputs(paths, cfa, Camera.of(camera) if camera else None, noise, seed)
    default = common_pipeline(subjects.kind != "pictures")
    common, dependencies = load_pipeline(pipeline or default, overrides)
    routes, parsed = [Side.parse(spec, common) for spec in specs], list(map(Spec.parse, specs))
    routes = [replace(s, name=n) for s, n in zip(routes, numbered([s.name for s in routes]))]
    plug_ins = list(map(PluggedMeasure.load, dict.fromkeys(measures)))
    bench = Bench(subjects, common, routes, _blocks(resample, parsed), plug_ins, agreement)
    for side, spec in zip(routes, parsed):
        dependencies += named_files(side.pipeline) + spec.files
    files = [Path(output, name) for name in FILES] if output else []
    inputs = dependencies + existing_files(camera, *measures)
    outputs = Outputs(dict.fromkeys(files, "comparison"), paths if files else [], inputs)
    with outputs.writing(batch.overwrite):
        items = [Item(path, number=number) for number, path in enumerate(paths)]
        outcomes = batch.run(bench.measure, items, fatal=(SettingsError, UnavailableError))
        if all(outcome.error for outcome in outcomes):
            raise InputError("no input could be compared")
        results = without_folders(bench.results(outcomes), [*paths, *inputs])
        if files:
            page, as_json, as_csv = files
            write_whole(page, report.render(bench, results))
            write_whole(as_json, json.dumps(results, indent=2))
            write_whole(as_csv, tables.as_csv(results["pictures"]))
    return Comparison(results, outcomes, bench.measures)


def _blocks(resample: str | None, sides: list[Spec]) -> CFA | None:
    """By default Quad, where a side would have nothing to do on Bayer."""
    if resample is None:
        return CFA.parse("quad") if FOR_BLOCKS & {side.target for side in sides} else None
    return None if resample.lower() == "none" else CFA.parse(resample)
