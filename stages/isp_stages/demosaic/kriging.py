"""Least-squares filters for any CFA, solved from how colours covary in photographs."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from isp.arrays import Floats, Indices
from isp.errors import UnavailableError
from isp.grid.cfa import CFA

WEIGHTS = Path(__file__).parent / "weights"
COVARIANCE = WEIGHTS / "covariance.safetensors"


@cache
def covariance() -> Floats:
    """The covariance of two samples, indexed by row distance, column distance and both colours."""
    try:
        return load_file(COVARIANCE)["covariance"]
    except FileNotFoundError:
        raise UnavailableError(f"{COVARIANCE.name} is missing: install isp again") from None


def between(a: Indices, b: Indices) -> Floats:
    """The covariance of each sample of `a` with each of `b`, both as (row, column, colour)."""
    table = covariance()
    down, across = (abs(a[:, None, i] - b[:, i]).clip(0, len(table) - 1) for i in (0, 1))
    return np.asarray(table.take(((down * len(table) + across) * 3 + a[:, 2:]) * 3 + b[:, 2]))


def between_moved(a: Indices, b: Indices, a_moves: Floats, b_moves: Floats) -> Floats:
    """`between`, where each colour's samples lie (down, across) from their sites: (3, 2) pixels."""
    table = covariance()
    reach = int(max(np.ptp(np.vstack([a, b])[:, :2], axis=0)))
    # The table is even, so cosines interpolate it as shifting the picture would.
    steps = np.arange(len(table))
    waves = np.pi * steps / steps[-1]
    distances = (a_moves[:, None] - b_moves)[..., None] + np.arange(-reach, reach + 1)
    down, across = np.moveaxis(np.cos(distances[..., None] * waves) @ _cosine_analysis(), 2, 0)
    moved = down @ table.transpose(2, 3, 0, 1) @ across.mT
    side = 2 * reach + 1
    first = a @ [side, 1, 3 * side**2] + reach * (side + 1)
    return np.asarray(moved.take(first[:, None] + b @ [-side, -1, side**2]))


@cache
def _cosine_analysis() -> Floats:
    steps = np.arange(len(covariance()))
    return np.linalg.inv(np.cos(np.pi * np.outer(steps, steps) / steps[-1]))


def solve(known: Indices, wanted: Indices, moves: Floats | None = None) -> Floats:
    """Weights, (wanted, known), that best predict samples. Each is given as (row, column, colour).

    The weights of the wanted colour sum to 1 and the others' to 0, so flat colours are exact.
    `moves`, (3, 2), says how far down and across from its sites each known colour was sampled.
    """
    if moves is None:
        among, towards = between(known, known), between(known, wanted)
    else:
        among = between_moved(known, known, moves, moves)
        towards = between_moved(known, wanted, moves, 0 * moves)
    present = np.flatnonzero(np.bincount(known[:, 2]))  # np.unique imports masked arrays
    sums = (known[:, 2:] == present).astype(float)
    system = np.block([[among, sums], [sums.T, np.zeros((len(present),) * 2)]])
    targets = np.vstack([towards, present[:, None] == wanted[:, 2]])
    return np.linalg.solve(system, targets)[: len(known)].T.astype(np.float32)


def samples(cfa: CFA, rows: range, columns: range) -> Indices:
    """The (row, column, colour) of each site of a window, row by row."""
    y, x = (axis.ravel() for axis in np.meshgrid(rows, columns, indexing="ij"))
    return np.stack([y, x, cfa.tile[y % cfa.period[0], x % cfa.period[1]]], 1)


@cache
def cell_filters(cfa: CFA, cell: int, margin: int) -> Floats:
    """The demosaicking filters of a square of whole periods, `cell` pixels a side.

    Shaped (row, column, colour, window row, window column). The window is `margin` pixels wider
    on each side.
    """
    window = range(-margin, cell + margin)
    wanted = np.indices((cell, cell, 3)).reshape(3, -1).T
    weights = solve(samples(cfa, window, window), wanted)
    return weights.reshape(cell, cell, 3, len(window), len(window))


@cache
def colour_filters(
    cfa: CFA, cell: int, margin: int, negligible: float, multiple: int
) -> tuple[Floats, Floats]:
    """`cell_filters` less each site's own sample, as two small matrices to apply in turn.

    What is left is colour difference, which is smooth, so a few components hold nearly all of it.
    They are kept by the `multiple`, until the rest is a `negligible` share of a picture's variance.
    """
    filters, sites = cell_filters(cfa, cell, margin).astype(float), np.indices((cell, cell))
    filters[*sites, :, *(sites + margin)] -= 1
    filters = filters.reshape(3 * cell * cell, -1)
    known = samples(cfa, *[range(-margin, cell + margin)] * 2)
    flats = filters @ np.eye(3)[known[:, 2]]
    energy = filters @ between(known, known) @ filters.T
    # Flat colours outweigh all else, so that they stay exact.
    strengths, components = np.linalg.eigh(energy + 1e3 * energy.trace() * flats @ flats.T)
    dropped = np.searchsorted(strengths.cumsum(), negligible * len(filters))
    kept = components[:, dropped - (dropped - len(filters)) % multiple :].astype(np.float32)
    return filters.T.astype(np.float32) @ kept, np.ascontiguousarray(kept.T)


def margin_for(cfa: CFA) -> int:
    """The reach in pixels of a filter for this CFA. A wider one gains less than 0.05 dB."""
    return 3 + (cfa.block or min(max(cfa.period) // 2, 4))
