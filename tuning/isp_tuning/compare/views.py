"""The parts of each picture that the report shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from isp.grid.region import Region, Shape

WINDOW, CROP, CROPS = (320, 512), (56, 56), 3


@dataclass(frozen=True)
class View:
    """Each list of pictures has the sides in order, then the truth if there is one."""

    name: str
    difference: float
    place: Region
    window: list[np.ndarray]
    crops: list[tuple[Region, list[np.ndarray]]]

    @classmethod
    def of(cls, name: str, results: list[np.ndarray], truth: np.ndarray | None) -> View:
        spread = np.ptp(results, axis=0)
        energy = np.square(cv2.transform(spread, np.ones((1, 3)) / 3), dtype=np.float32)
        pictures = results + ([] if truth is None else [truth])
        difference, place, crops = float(energy.mean()), _densest(energy, WINDOW), []
        for _ in range(CROPS):
            crop = _densest(energy, CROP)
            crops.append((crop, [crop.cut(picture).copy() for picture in pictures]))
            crop.cut(energy[..., None])[:] = 0
        return cls(name, difference, place, [place.cut(p).copy() for p in pictures], crops)


def _densest(energy: np.ndarray, shape: Shape) -> Region:
    height, width = min(shape[0], energy.shape[0]), min(shape[1], energy.shape[1])
    sums = cv2.blur(energy, (width, height), anchor=(0, 0))
    sums = sums[: len(energy) - height + 1, : energy.shape[1] - width + 1]
    top, left = map(int, np.unravel_index(sums.argmax(), sums.shape))
    return Region(top, left, top + height, left + width)
