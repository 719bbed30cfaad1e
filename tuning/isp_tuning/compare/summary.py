"""Means, paired intervals, agreement between measures, and tables."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtrit

from isp_tuning.metrics.catalogue import MEASURES, Measure

type Sides = Mapping[str, Mapping[str, Any]]
"""The figures of each side, by its name."""

# Two sides whose PSNR is closer than this have no rank for another measure to agree with.
TIE_DB = 0.1


def by_side(
    rows: list[dict[str, Any]], measures: Mapping[str, Measure] = MEASURES
) -> dict[str, dict[str, Any]]:
    """Each side's means, and its paired difference from the first side."""
    keys = [key for key in measures if key in rows[0]]
    names, values = _side_names(rows), _values(rows, keys)
    differences = (values - values[:, :1]).transpose(1, 2, 0)
    return {
        name: {
            "mean": dict(zip(keys, values[:, i].mean(0).tolist())),
            "difference": dict(zip(keys, map(paired, differences[i]))) if i else {},
        }
        for i, name in enumerate(names)
    }


def paired(differences: np.ndarray) -> dict[str, Any]:
    """The mean with its 95% interval by Student's t, which needs two pictures or more."""
    mean, count = float(differences.mean()), len(differences)
    if count < 2:
        return {"mean": mean, "interval": None}
    reach = float(stdtrit(count - 1, 0.975) * differences.std(ddof=1) / np.sqrt(count))
    return {"mean": mean, "interval": [mean - reach, mean + reach]}


def agreement(rows: list[dict[str, Any]], measures: Mapping[str, Measure]) -> dict[str, Any]:
    """For each measure, the `trials` (two sides on one picture) in which it `agreed` with PSNR."""
    values = _values(rows, ["psnr", *measures])
    first, second = np.transpose(list(combinations(range(values.shape[1]), 2)))
    gains = (values[:, first] - values[:, second]).reshape(-1, values.shape[2])
    psnr, *others = np.sign(gains[abs(gains[:, 0]) > TIE_DB]).T
    return {
        key: {
            "agreed": int((sign == (psnr if measure.higher_is_better else -psnr)).sum()),
            "trials": len(psnr),
        }
        for (key, measure), sign in zip(measures.items(), others)
    }


def cells(sides: Sides, key: str, measure: Measure) -> list[str]:
    """Each side's figure, with its paired difference where that has an interval."""
    found = []
    for side in sides.values():
        text, difference = measure.text((side | side["mean"])[key]), side["difference"].get(key)
        if difference and difference["interval"]:
            reach = measure.text(difference["interval"][1] - difference["mean"])
            text += f" ({difference['mean']:+z.{measure.digits}f} ± {reach})"
        found.append(text)
    return found


def table(sides: Sides, measures: Mapping[str, Measure]) -> tuple[list[str], list[list[str]]]:
    """A header and rows: one row for each measure, and one column for each side."""
    rows = [[m.title, m.better, *cells(sides, key, m)] for key, m in measures.items()]
    return ["", "better", *sides], rows


def _side_names(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(row["side"] for row in rows))


def _values(rows: list[dict[str, Any]], keys: list[str]) -> np.ndarray:
    """Shaped (pictures, sides, keys)."""
    values = np.array([[row[key] for key in keys] for row in rows])
    return values.reshape(-1, len(_side_names(rows)), len(keys))
