"""How tuning files state levels, shading and noise, for reading and writing alike."""

from math import sqrt

import numpy as np

from isp.arrays import Floats

# Tuning files give levels on a scale of 16 bits, whatever the sensor's.
FULL_SCALE = 2**16
# Rows and columns of a Raspberry Pi shading table, by the file's `target`.
PI_TABLE_SHAPES = {"bcm2835": (12, 16), "pisp": (32, 32)}
# Raspberry Pi adds deviations where we add variances, so the two can agree at only two levels:
# at black, and here.
MID_GREY = 0.18


def cell_centres(shape: tuple[int, int]) -> list[Floats]:
    """Return where the cells of a Raspberry Pi table lie along each axis, from 0 to 1."""
    return [(np.arange(count) + 0.5) / count for count in shape]


def noise_from_pi(constant: float, slope: float, span: float) -> tuple[float, float]:
    """Return the shot and read terms of a deviation of `constant` + `slope` x sqrt(level).

    `span` is the number of 16-bit codes from black to white.
    """
    read = (max(constant, 0) / span) ** 2
    at_grey = ((constant + slope * sqrt(MID_GREY * span)) / span) ** 2
    return max(at_grey - read, 0) / MID_GREY, read


def noise_to_pi(shot: float, read: float, span: float) -> tuple[float, float]:
    """Return the constant and the slope: the inverse of `noise_from_pi`."""
    constant = sqrt(read) * span
    return constant, (sqrt(shot * MID_GREY + read) * span - constant) / sqrt(MID_GREY * span)
