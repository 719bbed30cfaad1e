"""How often the CFA is identified."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from isp.arrays import Floats
from isp.cfa import CFA, NAMES
from isp.detection import detect_cfa
from isp_tuning.evaluate.protocols import photograph, unrender
from isp_tuning.standard_camera import NOISY

SIZE, CROPS = 240, 4
METHODS: tuple[Literal["carriers", "signature"], ...] = ("carriers", "signature")
ANSWERS = (*NAMES, "wrong offset", "declined")


def confusion(
    pictures: Iterable[Floats], cfas: Sequence[CFA]
) -> dict[str, dict[str, Counter[str]]]:
    """For each method and true CFA, the count of each answer, on noisy crops at random phases."""
    counts: dict[str, dict[str, Counter[str]]] = {
        method: {cfa.name or str(cfa): Counter[str]() for cfa in cfas} for method in METHODS
    }
    rng = np.random.default_rng(0)
    for picture in pictures:
        for cfa in list(cfas) * CROPS:
            top, left = (rng.integers(max(size - SIZE, 0) + 1) for size in picture.shape[:2])
            scene = unrender(picture[top : top + SIZE, left : left + SIZE])
            phase = cfa.shifted(*rng.integers(24, size=2).tolist())
            mosaic = np.asarray(photograph(scene, phase, NOISY, int(rng.integers(2**32))))
            for method in METHODS:
                found = detect_cfa(mosaic, method)
                answer = str(found.name) if found else "declined"
                # The published signature gives no offset to be wrong about.
                if (
                    found
                    and method == "carriers"
                    and (answer, found.offset != phase.offset) == (cfa.name, True)
                ):
                    answer = "wrong offset"
                counts[method][cfa.name or str(cfa)][answer] += 1
    return counts
