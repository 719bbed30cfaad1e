"""Tells from the pixels which diagonal of a block pattern is green.

The two greens agree everywhere, while red and blue part wherever the scene has colour. On data
with no white balance, the greens are mostly the brighter pair too.
"""

from functools import cache
from typing import Literal

import cv2
import numpy as np

from isp.arrays import Floats
from isp.grid.cfa import CFA

type Verdict = Literal["right", "doubtful", "wrong"]

# As shares of the level: how far a good sensor's greens may differ, and how far no sensor's do.
USUAL_MISMATCH, IMPOSSIBLE_MISMATCH = 0.04, 0.2
# One pair is clearly the brighter by this factor.
BRIGHTER = 1.2


def check_greens(windows: Floats, cfa: CFA) -> Verdict:
    """Judge where a block CFA has its greens.

    `windows` is shaped (count, rows, columns), with black at 0. Each starts at a tile's corner.
    """
    (top, left), block = cfa.origin, cfa.block or 1
    height, width = ((side - 2 * block) // (2 * block) * 2 for side in windows.shape[1:])
    cut = windows[:, top : top + height * block, left : left + width * block]
    red, first, second, blue = np.stack([_planes(part, block) for part in cut], 1)
    levels = [max(float(np.mean(a + b)) / 2, 1e-9) for a, b in ((first, second), (red, blue))]
    greens, others = (float(np.sqrt(np.mean(np.square(d)))) for d in (first - second, red - blue))
    mismatch = greens / max(levels)
    dimmer, brighter = BRIGHTER * levels[0] < levels[1], levels[0] > BRIGHTER * levels[1]
    # Aliasing of fine texture parts a pair in proportion to its level.
    expected = others * max(levels[0] / levels[1], 1)
    if greens > 2.5 * expected and mismatch > (USUAL_MISMATCH if dimmer else IMPOSSIBLE_MISMATCH):
        return "wrong"
    if greens > 1.5 * expected and mismatch > USUAL_MISMATCH * (3 if brighter else 1):
        return "doubtful"
    # A magenta scene dims true greens too, but then red and blue are hardly ever equal.
    coloured = others / levels[1] > max(2 * greens / levels[0], USUAL_MISMATCH)
    return "doubtful" if dimmer and not coloured else "right"


def _planes(mosaic: Floats, block: int) -> Floats:
    """The four sites of an RGGB mosaic in blocks, smoothed about the same places."""
    bayer = cv2.resize(mosaic, None, fx=1 / block, fy=1 / block, interpolation=cv2.INTER_AREA)
    down, across = map(_smoothing, bayer.shape)
    planes = [
        down[:, y::2] @ bayer[y::2, x::2] @ across[:, x::2].T * 4 for y, x in np.ndindex(2, 2)
    ]
    return np.stack(planes)


@cache
def _smoothing(size: int) -> Floats:
    """A row for each of some raised cosines along an axis. Odd and even samples weigh the same."""
    reach = max(size // 5, 4)
    centres = np.arange(reach - 0.5, max(size - reach, reach), reach)[:, None]
    weights = np.cos(np.pi / 2 * ((np.arange(size) - centres) / reach).clip(-1, 1)) ** 4
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
