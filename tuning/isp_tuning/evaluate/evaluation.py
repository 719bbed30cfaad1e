"""Scores demosaic methods and CFA identification on sets of files, as `isp eval` does."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isp.atomic import real
from isp.batch.finding import PathName, Places, as_paths
from isp.batch.inputs import existing_files, load_pipeline
from isp.batch.item import Item, Outcome
from isp.batch.naming import output_paths
from isp.batch.outputs import Outputs
from isp.batch.records import settings_digest
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import SettingsError, unknown
from isp.grid.cfa import BLOCKS, CFA
from isp_tuning.evaluate.candidates import candidates
from isp_tuning.evaluate.paired import PairScoring
from isp_tuning.evaluate.partners import find_inputs, find_truths, partners
from isp_tuning.evaluate.scoring import Scoring, confusion, means
from isp_tuning.evaluate.specs import numbered
from isp_tuning.pictures.files import find_pictures

PROTOCOLS = ("srgb", "raw", "noisy", "sensor")


@dataclass(frozen=True)
class Evaluation:
    """The figures of `isp eval --json`, and how each input fared."""

    quality: list[dict[str, Any]]
    """A row for each set, protocol and method, with `psnr` (dB), `ssim`, and `scores` by CFA."""
    identification: dict[str, dict[str, Counter[str]]]
    """For each method of identification and true CFA, the count of each answer."""
    outcomes: list[Outcome[dict[str, Any]]]
    pictures: list[dict[str, Any]]
    """A row for each input, protocol, method and CFA."""


def evaluate_sets(
    sets: Places,
    output: PathName | None = None,
    *,
    protocols: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    cfas: Sequence[str] | None = None,
    identification: bool = True,
    batch: Batch | None = None,
) -> Evaluation:
    """Scores each set of pictures: a folder, a wildcard or one file. A failed picture is left out.

    `methods` are written as for `--method`. The defaults are the `srgb` protocol, the methods
    `unified`, `remosaic` and `lmmse`, and the four block CFAs. Each picture's figures are kept
    under the folder `output`, if one is given.
    """
    batch, chosen = batch or Batch(), candidates(methods)
    protocols = list(dict.fromkeys(protocols or ["srgb"]))
    patterns = {spec: CFA.parse(spec) for spec in cfas or BLOCKS}
    for protocol in set(protocols) - set(PROTOCOLS):
        raise SettingsError(unknown("protocol", protocol, PROTOCOLS))
    for method in chosen:
        refused = ", ".join(spec for spec, cfa in patterns.items() if not method.takes(cfa))
        if not any(map(method.takes, patterns.values())):
            raise SettingsError(f"the method {method.label} does not take {refused}")
        if refused:
            batch.note(f"{method.label} does not take {refused}, and is not scored there")
    scoring = Scoring(protocols, chosen, list(patterns), identification)
    pictures = {place: find_pictures([place]) for place in as_paths(sets)}
    items = {place: [Item(p, number=n) for n, p in enumerate(ps)] for place, ps in pictures.items()}
    files = [path for method in chosen for path in method.files]
    return _evaluate(scoring, items, output, batch, files, lambda item: (scoring, []))


def evaluate_pairs(
    sets: Places,
    truth: PathName,
    output: PathName | None = None,
    *,
    methods: Sequence[str] | None = None,
    pipeline: Pipeline | PathName | None = None,
    overrides: Mapping[str, Any] | None = None,
    camera: Camera | PathName | None = None,
    cfa: str | None = None,
    batch: Batch | None = None,
) -> Evaluation:
    """Scores each set of raws or finished results against the files of the same stems in `truth`.

    A raw is developed with each method by `pipeline`: by default `linear`, or `remosaic` where its
    truth is a Bayer mosaic. An input with no truth fails, and a truth with no input gets a note.
    """
    batch, chosen = batch or Batch(), candidates(methods)
    inputs = {place: find_inputs(place) for place in as_paths(sets)}
    truths = find_truths(truth, {k: v for found in inputs.values() for k, v in found.items()})
    items, paired = dict[Path, list[Item]](), list[list[Path]]()
    for place, found in inputs.items():
        own = partners(found, truths)
        items[place] = [Item(path, number=n) for n, path in enumerate(own, len(paired))]
        paired += [[path.absolute() for path in paths] for paths in own.values()]
        if alone := sorted(truths.keys() - {path for paths in own.values() for path in paths}):
            batch.note(f"{place} has no partner for {', '.join(path.name for path in alone)}")
    to_picture, files = load_pipeline(pipeline or "linear", overrides)
    to_bayer = to_picture if pipeline else _remosaicking(overrides or {})
    scoring = PairScoring(
        paired,
        chosen,
        Pipeline(stage.portable() for stage in to_picture.stages),
        Pipeline(stage.portable() for stage in to_bayer.stages),
        plain=not (pipeline or overrides),
        camera=Camera.of(camera) if camera else None,
        cfa=cfa,
    )
    files += existing_files(camera) + [path for method in chosen for path in method.files]
    options = replace(scoring, truths=[])
    return _evaluate(scoring, items, output, batch, files, lambda i: (options, paired[i.number]))


def _remosaicking(overrides: Mapping[str, Any]) -> Pipeline:
    """The shipped pipeline, with denoising, since a truth is clean."""
    pipeline = Pipeline.load("remosaic", {"demosaic.denoise": 1})
    names = {stage.name for stage in pipeline.stages}
    return pipeline.but({k: v for k, v in overrides.items() if k.partition(".")[0] in names})


def _evaluate(
    work: Callable[[Item], dict[str, Any]],
    sets: dict[Path, list[Item]],
    output: PathName | None,
    batch: Batch,
    files: list[Path],
    depends_on: Callable[[Item], tuple[object, list[Path]]],
) -> Evaluation:
    """`depends_on` gives the options and the truths behind an item's figures, beside `files`."""
    if batch.resume and not output:
        raise SettingsError("--resume needs -o DIR, where each picture's figures are kept")
    items = [item for found in sets.values() for item in found]
    if output:
        shared, folder = settings_digest(files=files), Path(output)
        places = [(item.source, folder / item.source.absolute().parent.name) for item in items]
        for i, path in enumerate(output_paths(places, ".scores.json")):
            item, (options, truths) = items[i], depends_on(items[i])
            digest = settings_digest(shared, options, item.number, files=truths)
            outputs = Outputs({path: "scores"}, [item.source], [*files, *truths], digest)
            items[i] = item._replace(outputs=outputs)
    # A method that is at fault would fail on every picture alike.
    outcomes = batch.run(work, items, fatal=(SettingsError,))
    figures = [_figures(outcome) or {} for outcome in outcomes]
    names = numbered([real(place).name for place in sets])
    owners = [name for name, found in zip(names, sets.values()) for _ in found]
    rows = [
        {"set": name, "number": item.number} | row
        for name, item, each in zip(owners, items, figures)
        for row in each.get("rows", [])
    ]
    notices = Counter(text for each in figures for text in dict.fromkeys(each.get("notices", [])))
    for text, count in notices.items():
        batch.note(f"{count} of {len(items)} files: {text}")
    return Evaluation(means(rows), confusion(figures), outcomes, rows)


def _figures(outcome: Outcome[dict[str, Any]]) -> dict[str, Any] | None:
    return json.loads(outcome.item.output.read_bytes()) if outcome.skipped else outcome.result
