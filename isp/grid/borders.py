"""What stands in for the pixels beyond a frame's edge."""

import numpy as np

from isp.arrays import Indices
from isp.grid.region import Grid, Region, Shape


def mirrored(region: Region, shape: Shape, sites: Indices | None) -> Grid:
    """The pixels that stand in for `region`, which may overhang a frame of this shape.

    The frame is mirrored about an axis of the tile `sites`, so that each site keeps its kind.
    Repeating the last period instead puts detail at the CFA's own frequency, which turns to colour.
    """
    tile = np.zeros((1, 1), np.intp) if sites is None else sites
    rows, columns = region.grid
    return Grid(_mirrored(rows, shape[0], tile), _mirrored(columns, shape[1], tile.T))


def _mirrored(indices: Indices, size: int, tile: Indices) -> Indices:
    if indices[0] >= 0 and indices[-1] < size:
        return indices
    period, lines = len(tile), np.arange(len(tile))
    # A mirror is i -> total - i. These totals leave the tile as it is.
    totals = lines[(tile[(lines[:, None] - lines) % period] == tile).all((1, 2))].tolist()
    if totals:
        first = min((t + 1) % period for t in totals) - 1
        last = 2 * size - 1 - min((2 * size - 1 - t) % period for t in totals)
        beyond = np.where(indices >= size, last - indices, indices)
        indices = np.where(indices < 0, first - indices, beyond)
    # What still overhangs (a tiny frame, or a tile with no axis) moves by whole periods.
    indices = np.where(indices >= size, size - 1 - (size - 1 - indices) % period, indices)
    return np.where(indices < 0, indices % period, indices)
