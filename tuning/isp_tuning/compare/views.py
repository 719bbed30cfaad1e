"""The parts of each picture that the report shows."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from isp.grid.region import Region, Shape

WINDOW, CROP, CROPS = (320, 512), (56, 56), 3
# The places are looked for in squares of this side.
CELL = 8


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
        """The parts in which the results differ most."""
        spread = cv2.subtract(reduce(cv2.max, results), reduce(cv2.min, results))
        energy = np.square(cv2.transform(spread, np.ones((1, 3)) / 3), dtype=np.float32)
        energy = square_means(energy, CELL)
        pictures = results + ([] if truth is None else [truth])
        difference, place, crops = float(energy.mean()), _densest(energy, WINDOW), []
        for _ in range(CROPS):
            crop = _densest(energy, CROP)
            crops.append((crop, [crop.cut(picture).copy() for picture in pictures]))
            Region(*(edge // CELL for edge in crop)).cut(energy[..., None])[:] = 0
        return cls(name, difference, place, [place.cut(p).copy() for p in pictures], crops)


def square_means(picture: np.ndarray, side: int) -> np.ndarray:
    """The mean of each whole square, as one pixel."""
    rows, columns = (size // side for size in picture.shape[:2])
    whole = picture[: rows * side, : columns * side]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _densest(energy: np.ndarray, shape: Shape) -> Region:
    height, width = (min(size // CELL, most) for size, most in zip(shape, energy.shape))
    sums = cv2.blur(energy, (width, height), anchor=(0, 0))
    sums = sums[: len(energy) - height + 1, : energy.shape[1] - width + 1]
    top, left = map(int, np.unravel_index(sums.argmax(), sums.shape))
    return Region(*(CELL * edge for edge in (top, left, top + height, left + width)))
