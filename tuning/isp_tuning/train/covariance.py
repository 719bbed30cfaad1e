"""Measures how colours covary in photographs, from which every least-squares filter is solved.

python -m isp_tuning.train.covariance FOLDER... OUTPUT.safetensors
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import save_file

from isp.arrays import Floats
from isp_tuning.train import pictures

DISTANCES = 32


def measure(tiles: np.ndarray) -> Floats:
    """From the mean cosine spectrum, so that every system built from it has a solution."""
    size = tiles.shape[1]
    power = np.zeros((size, size, 3, 3))
    for tile in tiles:
        spectrum = np.stack([cv2.dct(plane - plane.mean()) for plane in cv2.split(tile / 255)], -1)
        # Detailed tiles count for more, as they do in training the network.
        power += spectrum[..., :, None] * spectrum[..., None, :] * pictures.detail(tile)
    waves = np.cos(np.pi * np.outer(np.arange(DISTANCES), np.arange(size)) / size)
    table = np.einsum("ay,bx,yxij->abij", waves, waves, power, optimize=True)
    return np.ascontiguousarray((table + table.swapaxes(0, 1)) / (2 * table[0, 0, 1, 1]))


if __name__ == "__main__":
    *folders, output = map(Path, sys.argv[1:])
    save_file({"covariance": measure(pictures.load(folders, 0.04)[0])}, output)
