"""Estimates from the frame itself where the sensor clips."""

import numpy as np

from isp.arrays import median


def clip_levels(colours: np.ndarray) -> list[float]:
    """For each colour, the level at which its brightest values pile up, else 1."""
    piles = {c: pile for c in range(3) if (pile := _pile(colours[:, c])) is not None}
    levels = {c: float(median(colours[pile, c])) for c, pile in piles.items()}
    found = [1.0] * 3
    for c, level in levels.items():
        # A bright wall piles up too. But its colours differ in level, and they vary together.
        shared = sum(abs(other / level - 1) < 0.07 for other in levels.values()) > 1
        spread = colours[piles[c]].std(0) / colours[piles[c]].mean(0).clip(1e-6)
        alone = np.delete(spread, c).min() > 4 * spread[c] + 0.01
        if level > (0.5 if shared else 0.7 if alone else 1):
            found[c] = min(level, 1)
    return found


def _pile(values: np.ndarray) -> np.ndarray | None:
    """Which values crowd within 1% of a level that few exceed."""
    least = max(4, len(values) // 2000)
    if len(values) < 4 * least:
        return None
    top = np.partition(values, -least)[-least]
    bright = values[values >= 0.95 * top]
    if top < 0.5:
        return None
    counts, edges = np.histogram(bright, 12, (0.95 * top, 1.01 * top))
    level = edges[counts.argmax()] + 0.0025 * top
    pile = abs(values / level - 1) < 0.01
    below, above = (abs(values / level - 0.95) < 0.01).sum(), (values > 1.02 * level).sum()
    return pile if pile.sum() >= max(least, 3 * below, 3 * above) else None
