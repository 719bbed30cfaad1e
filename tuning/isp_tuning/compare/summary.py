"""Means, paired intervals and the verdict."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats


class Measure(NamedTuple):
    label: str
    digits: int
    higher_is_better: bool = False
    unit: str = ""


MEASURES = {
    "psnr": Measure("PSNR", 2, True, " dB"),
    "ssim": Measure("SSIM", 4, True),
    "ciede2000": Measure("CIEDE2000", 3),
    "false_colour": Measure("false colour", 3),
    "lpips": Measure("LPIPS", 4),
    "cfa_energy": Measure("CFA energy", 3),
    "noise": Measure("noise", 3),
    "seconds": Measure("seconds", 3),
}
PROBES = {
    "peak_megabytes": Measure("peak MB", 0),
    "mtf50": Measure("MTF50", 3, True),
    "zone_plate_colour": Measure("zone plate colour", 1),
}


def by_side(rows: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each side's means, and its paired difference from the first side."""
    keys, names = (
        [key for key in MEASURES if key in rows[0]],
        list(dict.fromkeys(r["side"] for r in rows)),
    )
    values = np.array([[row[key] for key in keys] for row in rows]).reshape(
        -1, len(names), len(keys)
    )
    return {
        name: {
            "mean": dict(zip(keys, values[:, i].mean(0).tolist())),
            "difference": dict(zip(keys, map(paired, (values[:, i] - values[:, 0]).T)))
            if i
            else {},
        }
        for i, name in enumerate(names)
    }


def paired(differences: np.ndarray) -> dict[str, Any]:
    """The mean with its 95% interval by Student's t, which needs two pictures or more."""
    mean, count = float(differences.mean()), len(differences)
    if count < 2:
        return {"mean": mean, "interval": None}
    reach = float(stats.t.ppf(0.975, count - 1) * differences.std(ddof=1) / np.sqrt(count))
    return {"mean": mean, "interval": [mean - reach, mean + reach]}


def verdict(sides: dict[str, dict[str, Any]], key: str, pictures: int) -> list[str]:
    """A sentence for each side against the first."""
    measure, (first, *others), sentences = MEASURES[key], sides, []
    for other in others:
        difference = sides[other]["difference"][key]
        mean, interval = difference["mean"], difference["interval"]
        better, worse = (other, first) if (mean > 0) == measure.higher_is_better else (first, other)
        amount = f"{abs(mean):.{measure.digits}f}{measure.unit} in {measure.label}"
        if round(mean, measure.digits) == 0 or (interval and interval[0] <= 0 <= interval[1]):
            sentences.append(
                f"No clear winner between {first} and {other}: they differ by {amount}"
            )
        elif key == "false_colour":  # with no truth, that is no proof of a better picture
            sentences.append(f"{better} measures lower than {worse} by {amount}")
        else:
            sentences.append(f"{better} beats {worse} by {amount}")
        if interval:
            edges = sorted(edge * (np.sign(mean) or 1) for edge in interval)
            span = " to ".join(f"{edge:.{measure.digits}f}" for edge in edges)
            sentences[-1] += f" (95% interval {span}, {pictures} pictures)."
        else:
            sentences[-1] += ", on one picture, which gives no interval."
    if key == "false_colour":
        plates = ", ".join(f"{side['zone_plate_colour']:.1f} for {n}" for n, side in sides.items())
        sentences.append(
            "Real colour detail counts as false here, so this is weak evidence. "
            f"On a rendered grey zone plate, false colour is {plates}."
        )
    return sentences


def table(sides: dict[str, dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """A header and rows: one row for each measure, and one column for each side."""
    rows = []
    for key in next(iter(sides.values()))["mean"]:
        rows.append([MEASURES[key].label, *(_cell(side, key) for side in sides.values())])
    for key, (label, digits, *_) in PROBES.items():
        rows.append([label, *(f"{side[key]:.{digits}f}" for side in sides.values())])
    return ["", *sides], rows


def _cell(side: dict[str, Any], key: str) -> str:
    digits, difference = MEASURES[key].digits, side["difference"].get(key)
    text = f"{side['mean'][key]:.{digits}f}"
    if difference and difference["interval"]:
        reach = difference["interval"][1] - difference["mean"]
        text += f" ({difference['mean']:+.{digits}f} ± {reach:.{digits}f})"
    return text
