"""Calibrated flaws of a sensor and its lens, for the stages that would otherwise measure them."""

from dataclasses import dataclass
from typing import NamedTuple


class Leak(NamedTuple):
    """The share of a photosite's light that comes through each neighbour's filter."""

    down: float
    """From above, and as much from below."""
    across: float
    """From the left, and as much from the right."""
    slant: float
    """At the frame's corners, so much more from the centre's side, and less from the other."""


class Magnification(NamedTuple):
    """How much larger than green the lens draws red and blue.

    Each is (a, b) for a share of a + b x radius squared, with the corners at a radius of 1.
    """

    red: tuple[float, float]
    blue: tuple[float, float]


@dataclass(frozen=True)
class Flaws:
    """What a camera file says of the flaws that are still in the pixels. None is unknown.

    The values hold for the whole frame as it is stored, so they cannot follow a crop or a turn.
    """

    crosstalk: Leak | None = None
    fringes: Magnification | None = None
    row_noise: float | None = None
    """The deviation of the rows' offsets, with white at 1."""
    column_noise: float | None = None
    stuck_share: float | None = None
    """The share of the samples that is hot or dead without being listed."""
