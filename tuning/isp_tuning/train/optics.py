"""What a lens and the microlenses do to a batch of crops, as one small matrix for each axis.

No stage's reverse gives these to a crop. The network learns to undo them.
"""

import numpy as np
import torch
from torch import Tensor

from isp.arrays import Floats

LANCZOS_LOBES = 3


def resampled(crops: Tensor, down: Floats, across: Floats) -> Tensor:
    """Crops shaped (crops, rows, columns, 3), through matrices shaped (crops, 3 or 1, to, from)."""
    rows, columns = (crops.new_tensor(matrix) for matrix in (down, across))
    return (rows @ crops.movedim(3, 1) @ columns.mT).movedim(1, 3).contiguous()


def lanczos(positions: Floats, size: int, width: float = 1) -> Floats:
    """Weights, (..., positions, size), that sample a line. A `width` above 1 also low-passes it."""
    distance = (positions[..., None] - np.arange(size)).astype(np.float32) / width
    near = abs(distance) < LANCZOS_LOBES
    distance[near] = np.sinc(distance[near]) * np.sinc(distance[near] / LANCZOS_LOBES)
    return _normalised(distance * near)


def resized(crops: Tensor, size: int) -> Tensor:
    """Square crops at another size, with nearly all the detail that it can hold."""
    side = crops.shape[1]
    if side == size:
        return crops
    places = (np.arange(size) + 0.5) * side / size - 0.5
    weights = lanczos(places[None, None], side, max(side / size, 1))
    return resampled(crops, weights, weights)


def fringed(crops: Tensor, rng: np.random.Generator, deviation: float) -> Tensor:
    """With red and blue moved by about `deviation` pixels: lateral chromatic aberration.

    The stage `fringes` magnifies about the frame's centre. Far from that, a crop sees one shift.
    """
    size = crops.shape[1]
    shifts = rng.normal(0, deviation, (2, 1, 3, 1)) * [[1], [0], [1]]
    return resampled(crops, *lanczos(np.arange(size) + shifts, size))


def defocused(
    crops: Tensor, rng: np.random.Generator, block: int, origin: int
) -> tuple[Tensor, Tensor]:
    """Out of focus under one microlens a block: the view of whole blocks, and of each photosite.

    Each photosite looks through its own part of the aperture, so its view is shifted in proportion
    to the blur. Blocks start `origin` pixels from the crops' corner.
    """
    count, size = crops.shape[:2]
    blur = np.exp(rng.uniform(np.log(0.55), np.log(4), (count, 1, 1, 1)))
    shift = blur * rng.uniform(0.1, 0.75, blur.shape) * rng.choice([-1, 1], blur.shape)
    places = np.linspace(-1, 1, block) * (block > 1)
    lines = np.arange(size)
    taps = np.exp(-0.5 * ((np.arange(1 - size, size) - shift * places[:, None]) / blur) ** 2)
    taps, lags = (taps * (taps > 1e-6)).astype(np.float32), lines - lines[:, None] + size - 1
    whole = _normalised(taps.mean(2)[..., lags])
    own = _normalised(taps[:, :, (lines[:, None] - origin) % block, lags])
    return resampled(crops, whole, whole), resampled(crops, own, own)


def half_planes(
    crops: Tensor, rng: np.random.Generator, softest: float, lead: float = 0
) -> tuple[Tensor, Tensor]:
    """For each crop, a mask of one side of a line, and that mask shrunk by `lead` pixels."""
    count, size = crops.shape[:2]
    angle, reach = rng.uniform(0, 2 * np.pi, count), rng.uniform(-0.3, 0.3, count) * size
    softness = np.exp(rng.uniform(np.log(0.3), np.log(softest), count))
    cos, sin, offset, scale = crops.new_tensor(
        np.array([np.cos(angle), np.sin(angle), reach, softness])
    ).view(4, -1, 1, 1, 1)
    line = torch.arange(size, device=crops.device)[:, None] - size / 2
    distance = cos * line[:, None] + sin * line - offset
    return (distance / scale).sigmoid(), ((distance - lead) / scale).sigmoid()


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(-1, keepdims=True))
