"""Fits NIQE's statistics of good photographs: `python -m isp_tuning.metrics.fit_niqe FOLDER...`."""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from isp.atomic import write_whole
from isp_tuning.metrics.niqe import STATISTICS, features
from isp_tuning.pictures.files import find_pictures, read_picture

# As published, only the patches that are nearly as sharp as their picture's sharpest count.
SHARP = 0.75

if __name__ == "__main__":
    found = []
    for path in find_pictures(map(Path, sys.argv[1:])):
        values, sharpness = features((read_picture(path) * 255).round())
        found.append(values[sharpness > SHARP * sharpness.max()])
    patches = np.concatenate(found)
    write_whole(STATISTICS, save({"mean": patches.mean(0), "covariance": np.cov(patches.T)}))
    print(f"{STATISTICS.name}: {len(patches)} patches of {len(found)} pictures")
