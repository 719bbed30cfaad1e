"""What `isp eval` does with each picture, and how the pictures add up."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from isp.atomic import write_whole
from isp.batch.item import Item
from isp.grid.cfa import CFA
from isp_tuning import metrics
from isp_tuning.evaluate.candidates import Candidate
from isp_tuning.evaluate.identification import answers
from isp_tuning.evaluate.protocols import score
from isp_tuning.metrics.catalogue import WITH_TRUTH
from isp_tuning.pictures.files import read_picture


@dataclass(frozen=True)
class Scoring:
    """The work on each picture: every protocol, method and CFA. It is sent to workers."""

    protocols: list[str]
    methods: list[Candidate]
    cfas: list[str]
    identification: bool

    def __call__(self, item: Item) -> dict[str, Any]:
        """Scores one picture. The figures are plain data, and go into its output if it has one."""
        picture = metrics.large_enough(item.source, read_picture(item.source))
        cfas, seed, rows = list(map(CFA.parse, self.cfas)), item.number, []
        for protocol, method, (name, cfa) in product(
            self.protocols, self.methods, zip(self.cfas, cfas)
        ):
            if method.takes(cfa):
                psnr, ssim = score(picture, protocol, cfa, method.settings, seed)
                row = {"picture": item.source.name, "protocol": protocol, "method": method.label}
                rows.append(row | {"cfa": name, "psnr": psnr, "ssim": ssim})
        found = answers(picture, cfas, seed) if self.identification else []
        return kept(item, {"rows": rows, "identification": found})


def kept(item: Item, figures: dict[str, Any]) -> dict[str, Any]:
    """The figures, once they are written into the item's output if it has one."""
    for path in item.outputs.files:
        write_whole(path, json.dumps(figures))
    return figures


def means(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each protocol and method, from those of one set's pictures.

    Its `scores` are the means for each CFA. The means of all its pictures stand beside them.
    """
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault((row["set"], row["protocol"], row["method"]), []).append(row)
    return [
        {
            "set": name,
            # Under a protocol, each picture is scored once for each CFA.
            "pictures": len({row["number"] for row in group}),
            "protocol": protocol,
            "method": method,
            **_mean_scores(group),
            "scores": {
                cfa: _mean_scores([row for row in group if row["cfa"] == cfa])
                for cfa in dict.fromkeys(row["cfa"] for row in group)
            },
        }
        for (name, protocol, method), group in groups.items()
    ]


def _mean_scores(rows: list[dict[str, Any]]) -> dict[str, float]:
    keys = [key for key in WITH_TRUTH if key in rows[0]]
    return {key: float(np.mean([row[key] for row in rows])) for key in keys}


def confusion(pictures: list[dict[str, Any]]) -> dict[str, dict[str, Counter[str]]]:
    """For each method of identification and true CFA, the count of each answer."""
    counts: dict[str, dict[str, Counter[str]]] = {}
    for figures in pictures:
        for method, true, answer in figures.get("identification", []):
            counts.setdefault(method, {}).setdefault(true, Counter())[answer] += 1
    return counts
