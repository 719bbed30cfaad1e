"""The sentences that say which side won, and what speaks against believing it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from isp_tuning.compare.summary import Sides
from isp_tuning.compare.views import square_means
from isp_tuning.metrics.catalogue import MEASURES, WITHOUT_TRUTH
from isp_tuning.metrics.scores import lab_of_codes

# A measure with no truth speaks only if it ranks sides as PSNR does in this share of trials.
TRUSTED = 0.8
# A smaller lead on withheld samples is within the luck of which samples are drawn.
LEAST_WITHHELD_DB = 0.05
# Mean colours are of squares of this side. Sides that differ by this much in a*b* are said to.
SQUARE, VISIBLE_CAST = 48, 0.75
VISIBLE_PATTERN = 2
HUES = ("redder", "yellower", "greener", "bluer")


def ranking(sides: Sides, has_truth: bool, pictures: int) -> list[str]:
    """A sentence for each side against the first: by PSNR, or else by each trusted measure."""
    trusted = [key for key, m in WITHOUT_TRUTH.items() if (m.agreement or 0) >= TRUSTED]
    first, *others = sides
    return [
        _sentence(first, other, sides[other]["difference"][key], key, pictures)
        for key in (["psnr"] if has_truth else trusted)
        for other in others
    ]


def colour_differences(results: Sequence[np.ndarray]) -> np.ndarray:
    """Each side's mean colour less the first's, (sides, 3): in a*, in b*, and the mean distance."""
    side = min(SQUARE, *results[0].shape[:2])
    means = np.array([lab_of_codes(square_means(result, side))[..., 1:] for result in results])
    differences = means - means[0]
    return np.column_stack([differences.mean((1, 2)), np.hypot(*differences.T).mean((0, 1))])


def casts(sides: Sides, differences: Mapping[str, np.ndarray]) -> list[str]:
    """A sentence for each side whose colour differs visibly from the first's in some picture.

    `differences` holds the `colour_differences` of each picture.
    """
    (first, *others), sentences = sides, []
    for index, other in enumerate(others, 1):
        picture = max(differences, key=lambda name: differences[name][index, 2])
        a, b, distance = differences[picture][index]
        if distance < VISIBLE_CAST:
            continue
        hue = HUES[round(np.arctan2(b, a) / (np.pi / 2)) % 4]
        text = f"{first} and {other} differ in mean colour, by {distance:.1f} in a*b* on {picture}"
        text += f": {other} is {hue} than {first}." if np.hypot(a, b) > distance / 3 else "."
        if "colour_shift" in sides[first]["mean"]:
            shifts = (f"{sides[n]['mean']['colour_shift']:.1f}% for {n}" for n in (first, other))
            text += f" The shift from the raw's own colour is {' and '.join(shifts)}."
        sentences.append(text)
    return sentences


def patterns(sides: Sides) -> list[str]:
    """A sentence for each side that leaves far more of the CFA's pattern than another does."""
    levels = {name: side["mean"].get("cfa_energy", 0) for name, side in sides.items()}
    least = min(levels, key=levels.__getitem__)
    return [
        f"{name} leaves a visible pattern, of {level:.1f} codes against {levels[least]:.1f} for "
        f"{least}. If the sensor's photosites differ, the withheld samples hold that pattern too, "
        "and favour the side that keeps it: look at the pictures."
        for name, level in levels.items()
        if level > max(VISIBLE_PATTERN, 2 * levels[least])
    ]


def _sentence(first: str, other: str, difference: Mapping[str, Any], key: str, count: int) -> str:
    measure, mean, interval = MEASURES[key], difference["mean"], difference["interval"]
    better, worse = (other, first) if (mean > 0) == measure.higher_is_better else (first, other)
    amount = f"{measure.text(abs(mean))} {measure.unit} in {measure.label}"
    least = LEAST_WITHHELD_DB if key == "withheld" else 0.5 * 10**-measure.digits
    if abs(mean) < least or (interval and interval[0] <= 0 <= interval[1]):
        text = f"No clear winner between {first} and {other}: they differ by {amount}"
    else:
        text = f"{better} beats {worse} by {amount}"
    if not interval:
        return f"{text}, on one picture, which gives no interval."
    edges = sorted(edge * (np.sign(mean) or 1) for edge in interval)
    return f"{text} (95% interval {' to '.join(map(measure.text, edges))}, {count} pictures)."
