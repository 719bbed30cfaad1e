"""Which of a camera file's values were measured with others that have since changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from isp.config.camera import Camera, CrosstalkTerms

# For each step, in the order to run them: the keys that it writes, and those that it measures with.
STEPS = {
    "shading": (("shading", "block_gains"), ("cfa", "black_level", "crosstalk")),
    "colour": (("white_balance", "ccm", "illuminants"), ("cfa", "black_level", "shading")),
    "noise": (("noise",), ("black_level", "white_level")),
}
# A smaller change, as from repeating a step on other captures, leaves the later steps as they are.
TOLERANCE = 0.005


def stale_steps(before: Camera, values: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the steps to run again once `values` are written, each with the keys that changed."""
    changed = [key for key in values if _differs(before, key, values[key])]
    stale = {}
    for step, (written, used) in STEPS.items():
        causes = [key for key in used if key in changed]
        kept = any(getattr(before, key) for key in written) and not values.keys() & written
        if causes and kept:
            stale[step] = causes
    return stale


def _differs(before: Camera, key: str, new: Any) -> bool:
    if not any(key in used for _, used in STEPS.values()):
        return False
    old = getattr(before, key)
    if key == "white_level" and before.layout:
        old = old or 2**before.layout.bits - 1
    if old is None or new is None:
        return old is not new
    if key == "cfa":
        return Camera(cfa=old).metadata().cfa != Camera(cfa=new).metadata().cfa
    if key == "crosstalk":
        return not np.allclose(old.model(), CrosstalkTerms(**new).model(), 0, TOLERANCE)
    if key == "black_level":  # it has several forms, and may be 0
        return bool(abs(np.mean(old) - np.mean(new)) > TOLERANCE * abs(np.mean(new)))
    return np.shape(old) != np.shape(new) or not np.allclose(old, new, TOLERANCE)
