"""What `isp eval` does with each picture, and how the pictures add up."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np

from isp.atomic import write_whole
from isp.batch.item import Item
from isp.grid.cfa import CFA
from isp_tuning import metrics
from isp_tuning.evaluate.identification import answers
from isp_tuning.evaluate.protocols import score
from isp_tuning.pictures.files import read_picture


@dataclass(frozen=True)
class Scoring:
    """The work on each picture: every protocol, method and CFA. It is sent to workers."""

    protocols: list[str]
    methods: list[str]
    cfas: list[str]
    identification: bool

    def __call__(self, item: Item) -> dict[str, Any]:
        """Scores one picture. The figures are plain data, and go into its output if it has one."""
        picture = metrics.large_enough(item.source, read_picture(item.source))
        cfas, seed = list(map(CFA.parse, self.cfas)), item.number
        figures = {
            "settings": self._settings(item),
            "psnr_and_ssim": [
                [score(picture, protocol, cfa, method, seed) for cfa in cfas]
                for protocol, method in product(self.protocols, self.methods)
            ],
            "identification": answers(picture, cfas, seed) if self.identification else [],
        }
        for path in item.outputs.files:
            write_whole(path, json.dumps(figures))
        return figures

    def means(self, name: str, pictures: list[dict[str, Any]], labels: list[str]) -> list[Any]:
        """The mean scores of one set: a row for each protocol and method. `labels` name methods."""
        rows = np.mean([figures["psnr_and_ssim"] for figures in pictures], 0).tolist()
        return [
            {
                "set": name,
                "pictures": len(pictures),
                "protocol": protocol,
                "method": label,
                "scores": {cfa: {"psnr": p, "ssim": s} for cfa, (p, s) in zip(self.cfas, row)},
            }
            for (protocol, label), row in zip(product(self.protocols, labels), rows)
        ]

    def _settings(self, item: Item) -> dict[str, Any]:
        return asdict(self) | {"picture": item.source.name, "seed": item.number}


def confusion(pictures: list[dict[str, Any]]) -> dict[str, dict[str, Counter[str]]]:
    """For each method of identification and true CFA, the count of each answer."""
    counts: dict[str, dict[str, Counter[str]]] = {}
    for figures in pictures:
        for method, true, answer in figures["identification"]:
            counts.setdefault(method, {}).setdefault(true, Counter())[answer] += 1
    return counts
