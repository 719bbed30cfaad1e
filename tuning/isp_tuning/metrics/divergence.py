"""The KL divergence between two Bayer mosaics, as the MIPI 2022 challenge defines it."""

import numpy as np

BINS = 1024


def kl_divergence(result: np.ndarray, truth: np.ndarray, white: float) -> float:
    """Of two mosaics of codes, (rows, columns): symmetric, and averaged over the four sites."""
    found = []
    for y, x in np.ndindex(2, 2):
        p, q = (_shares(mosaic[y::2, x::2], white) for mosaic in (result, truth))
        found.append(((p - q) * np.log(p / q)).sum() / 2)
    return float(np.mean(found))


def _shares(codes: np.ndarray, white: float) -> np.ndarray:
    """An empty bin counts as one sample, since it would make the divergence infinite."""
    counts = np.histogram(codes.clip(0, white), BINS, (0, white))[0]
    return np.asarray(counts.clip(1) / codes.size)
