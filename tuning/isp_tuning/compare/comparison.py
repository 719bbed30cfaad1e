"""Compares routes from a mosaic to a picture and writes the report, as `isp compare` does."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isp.atomic import write_whole
from isp.batch.finding import RAW_SUFFIXES, PathName, Places, find_files
from isp.batch.inputs import existing_files, load_pipeline, named_files
from isp.batch.item import Item, Outcome
from isp.batch.outputs import Outputs
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import InputError, SettingsError, UnavailableError
from isp_tuning import tables
from isp_tuning.compare import report
from isp_tuning.compare.bench import Bench, common_pipeline
from isp_tuning.compare.inputs import Inputs
from isp_tuning.compare.sides import DEFAULT, Side
from isp_tuning.pictures.files import SUFFIXES as PICTURE_SUFFIXES

FILES = ("report.html", "results.json", "results.csv")


@dataclass(frozen=True)
class Comparison:
    """The figures of a comparison, and how each input fared."""

    results: dict[str, Any]
    """The content of `results.json`: the `verdict`, each of the `sides`, and the `pictures`."""
    outcomes: list[Outcome[None]]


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
    batch: Batch | None = None,
) -> Comparison:
    """Runs pictures or raws through each side, and writes the report into `output` if given.

    `sides` are written as for `--side`, and share `pipeline` with its `overrides`. `noise` is the
    shot noise of raws made from pictures, with the white level at 1. Since the sides are timed,
    the inputs take turns on this machine, whatever `batch` says of jobs, clusters and resuming.
    """
    batch = replace(batch or Batch(), jobs=1, scheduler=None, resume=False)
    specs = list(dict.fromkeys(sides or DEFAULT))
    if len(specs) < 2:
        raise SettingsError("give two or more different --side options, or none")
    paths = list(find_files(inputs, PICTURE_SUFFIXES | RAW_SUFFIXES))
    subjects = Inputs(paths, cfa, Camera.of(camera) if camera else None, noise)
    real = subjects.is_raw(paths[0])
    common, dependencies = load_pipeline(pipeline or common_pipeline(real), overrides)
    bench = Bench(subjects, common, [Side.parse(spec, common) for spec in specs], real)
    for side in bench.sides:
        dependencies += named_files(side.pipeline) + existing_files(side.name, *side.name.split())
    files = [Path(output, name) for name in FILES] if output else []
    inputs = dependencies + existing_files(camera)
    outputs = Outputs(dict.fromkeys(files, "comparison"), paths if files else [], inputs)
    with outputs.writing(batch.overwrite):
        items = [Item(path, number=number) for number, path in enumerate(paths)]
        outcomes = batch.run(bench.measure, items, fatal=(SettingsError, UnavailableError))
        if all(outcome.error for outcome in outcomes):
            raise InputError("no input could be compared")
        results = bench.results(outcomes)
        if files:
            page, as_json, as_csv = files
            write_whole(page, report.render(bench, results))
            write_whole(as_json, json.dumps(results, indent=2))
            write_whole(as_csv, tables.as_csv(results["pictures"]))
    return Comparison(results, outcomes)
