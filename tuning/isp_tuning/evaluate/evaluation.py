"""Scores demosaic methods and CFA identification on sets of pictures, as `isp eval` does."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isp.atomic import real
from isp.batch.finding import PathName, Places, as_paths
from isp.batch.inputs import existing_files
from isp.batch.item import Item, Outcome
from isp.batch.naming import output_paths
from isp.batch.outputs import Outputs
from isp.batch.records import settings_digest
from isp.batch.runner import Batch
from isp.errors import SettingsError, unknown
from isp.grid.cfa import BLOCKS, CFA
from isp_tuning.evaluate.protocols import checked_method
from isp_tuning.evaluate.scoring import Scoring, confusion
from isp_tuning.pictures.files import find_pictures

PROTOCOLS = ("srgb", "raw", "noisy", "sensor")


@dataclass(frozen=True)
class Evaluation:
    """The figures of `isp eval --json`, and how each picture fared."""

    quality: list[dict[str, Any]]
    """A row for each set, protocol and method, whose `scores` are PSNR (dB) and SSIM by CFA."""
    identification: dict[str, dict[str, Counter[str]]]
    """For each method of identification and true CFA, the count of each answer."""
    outcomes: list[Outcome[dict[str, Any]]]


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

    The defaults are the `srgb` protocol, the methods `unified`, `remosaic` and `lmmse`, and the
    four block CFAs. Each picture's figures are kept under the folder `output`, if one is given.
    """
    batch = batch or Batch()
    if batch.resume and not output:
        raise SettingsError("--resume needs -o DIR, where each picture's figures are kept")
    methods = list(methods or ["unified", "remosaic", "lmmse"])
    protocols, cfas = list(protocols or ["srgb"]), list(dict.fromkeys(cfas or BLOCKS))
    for protocol in set(protocols) - set(PROTOCOLS):
        raise SettingsError(unknown("protocol", protocol, PROTOCOLS))
    for spec in cfas:
        CFA.parse(spec)
    scoring = Scoring(protocols, list(map(checked_method, methods)), cfas, identification)
    pictures = {place: find_pictures([place]) for place in as_paths(sets)}
    items = [Item(path, number=n) for paths in pictures.values() for n, path in enumerate(paths)]
    if output:
        items = _with_outputs(items, Path(output), scoring)
    outcomes = batch.run(scoring, items)
    figures = list(map(_figures, outcomes))
    quality, in_turn = [], iter(figures)
    for place, paths in pictures.items():
        if scored := [each for _, each in zip(paths, in_turn) if each]:
            quality += scoring.means(real(place).name, scored, methods)
    return Evaluation(quality, confusion(list(filter(None, figures))), outcomes)


def _with_outputs(items: list[Item], output: Path, scoring: Scoring) -> list[Item]:
    weights = existing_files(*scoring.methods)
    shared = settings_digest(scoring, files=weights)
    places = [(item.source, output / item.source.absolute().parent.name) for item in items]
    sets = (
        Outputs({path: "scores"}, [item.source], weights, settings_digest(shared, item.number))
        for item, path in zip(items, output_paths(places, ".scores.json"))
    )
    return [item._replace(outputs=outputs) for item, outputs in zip(items, sets)]


def _figures(outcome: Outcome[dict[str, Any]]) -> dict[str, Any] | None:
    return json.loads(outcome.item.output.read_bytes()) if outcome.skipped else outcome.result
