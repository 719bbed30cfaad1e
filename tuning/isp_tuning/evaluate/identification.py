"""How often the CFA is identified."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from isp.arrays import Floats
from isp.grid.cfa import CFA, NAMES
from isp.model.detection import detect_cfa
from isp_tuning.evaluate.protocols import photograph, unrender
from isp_tuning.synth.standard_camera import NOISY

SIZE, CROPS = 240, 4
METHODS: tuple[Literal["carriers", "signature"], ...] = ("carriers", "signature")
ANSWERS = (*NAMES, "wrong offset", "declined")


def answers(picture: Floats, cfas: Sequence[CFA], seed: int) -> list[tuple[str, str, str]]:
    """The method, the true CFA and the answer, on noisy crops at random phases."""
    rng, found = np.random.default_rng(seed), []
    for cfa in list(cfas) * CROPS:
        top, left = (rng.integers(max(size - SIZE, 0) + 1) for size in picture.shape[:2])
        scene = unrender(picture[top : top + SIZE, left : left + SIZE])
        phase = cfa.shifted(*rng.integers(24, size=2).tolist())
        mosaic = np.asarray(photograph(scene, phase, NOISY, int(rng.integers(2**32))))
        found += [(str(m), cfa.name or str(cfa), _answer(mosaic, phase, m)) for m in METHODS]
    return found


def _answer(mosaic: Floats, true: CFA, method: Literal["carriers", "signature"]) -> str:
    found = detect_cfa(mosaic, method)
    if found is None:
        return "declined"
    # The published signature gives no offset to be wrong about.
    misplaced = method == "carriers" and found.name == true.name and found.offset != true.offset
    return "wrong offset" if misplaced else str(found.name)
