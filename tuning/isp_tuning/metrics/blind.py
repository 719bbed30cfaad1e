"""Measures of a developed picture that need no truth. Each takes 8-bit sRGB."""

import cv2
import numpy as np

from isp.grid.cfa import CFA
from isp.grid.region import Region
from isp_tuning.metrics.niqe import niqe
from isp_tuning.metrics.scores import lab_of_codes

# Whole periods of every named CFA, and whole patches of NIQE.
PART, MOST_PARTS = 192, 48


def without_truth(result: np.ndarray, cfa: CFA) -> dict[str, float]:
    """Lower is better in each. They are measured on spread squares of a large picture.

    `stray_colour` is a* and b* that differ from their surroundings in neutral parts. `cfa_energy`
    is the deviation, in 8-bit codes, of what repeats with the CFA's period. `noise` is a deviation
    in the same codes. Blur lowers these three.
    """
    parts = [part.cut(result) for part in Region.whole(result.shape[:2]).tiles((PART, PART))]
    parts = [part for part in parts if part.shape == parts[0].shape]
    chosen = np.random.default_rng(0).permutation(len(parts))[:MOST_PARTS]
    parts = [parts[index] for index in chosen]
    strays, weights = np.sum([_stray_colour(part) for part in parts], 0)
    return {
        "niqe": niqe(parts),
        "stray_colour": float(strays / max(weights, 1e-9)),
        "cfa_energy": float(np.mean([_periodic(part, cfa) for part in parts])),
        "noise": float(np.median([_noise(part) for part in parts])),
    }


def _stray_colour(part: np.ndarray) -> tuple[float, float]:
    """A weighted sum, and its weight. Real colour edges pass a median, or lie amid colour."""
    chroma = lab_of_codes(part)[..., 1:]
    codes = (chroma * 2 + 128).round().clip(0, 255).astype(np.uint8)
    usual = (np.dstack([cv2.medianBlur(plane, 15) for plane in cv2.split(codes)]) - 128.0) / 2
    neutral = np.exp(-cv2.dilate(np.square(usual).sum(2), np.ones((9, 9))) / 200)
    return float((np.linalg.norm(chroma - usual, axis=2) * neutral).sum()), float(neutral.sum())


def _periodic(part: np.ndarray, cfa: CFA) -> float:
    side = int(np.lcm(*cfa.period))
    values = part.astype(np.float32)
    values = (values - cv2.blur(values, (side, side)))[
        : len(part) // side * side, : part.shape[1] // side * side
    ]
    return float(values.reshape(len(values) // side, side, -1, side, 3).mean((0, 2)).std())


def _noise(part: np.ndarray) -> float:
    """The deviation from the local mean in the quietest tenth of the squares."""
    values = part.astype(np.float32)
    energy = np.square(values - cv2.GaussianBlur(values, (0, 0), 2)).mean(2)
    return float(np.sqrt(np.quantile(cv2.blur(energy, (12, 12)), 0.1).clip(0)))
