"""Demosaic methods that work on one whole NumPy array, and know nothing of ops or tiles."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from isp import arrays
from isp.arrays import Array, Floats
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.ops import Neighbourhood, Op
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.method import Method


class ArrayMethod(Method):
    """A method that is called once for each frame, with the whole mosaic."""

    @abstractmethod
    def demosaic(self, mosaic: Floats, cfa: CFA) -> ArrayLike:
        """Float RGB, (rows, columns, 3), on the scale of the float32 mosaic, (rows, columns).

        The mosaic lies within 0 to 1 and holds whole periods of `cfa`. A named CFA is in its
        standard phase: RGGB, from a block's corner.
        """

    def ops(self, job: Job) -> list[Op]:
        return [_WholeMosaic(self, job.cfa)]


class _WholeMosaic(Neighbourhood):
    # Tiles would show seams: a function may look any distance, or measure all that it is given.
    whole_frame = True

    def __init__(self, method: ArrayMethod, cfa: CFA) -> None:
        self.method, self.cfa, self.step, self.origin = method, cfa, cfa.period, cfa.origin
        self.standard_phase = cfa.shifted(*cfa.origin)

    def filter(self, pixels: Array, grid: Grid) -> Array:
        mosaics = arrays.to_numpy(pixels).reshape(-1, *pixels.shape[-3:-1])
        pictures = [self._demosaic(mosaic) for mosaic in mosaics]
        rgb = np.stack(pictures) if len(pictures) > 1 else pictures[0]
        return arrays.like(rgb.reshape(*pixels.shape[:-1], 3), pixels)

    def _demosaic(self, mosaic: Floats) -> Floats:
        # White balance lifts highlights beyond 1, and noise dips below 0. Clipping would lose both.
        low, high = min(float(mosaic.min()), 0), max(float(mosaic.max()), 1)
        given = ((mosaic - low) / (high - low)).clip(0, 1)
        rgb = np.asarray(self.method.demosaic(given, self.standard_phase))
        name = type(self.method).__name__
        if rgb.shape != (*mosaic.shape, 3) or rgb.dtype.kind != "f":
            raise SettingsError(
                f"the demosaic method {name} must return floats shaped {(*mosaic.shape, 3)}, "
                f"not {rgb.dtype} shaped {rgb.shape}"
            )
        if not np.isfinite(rgb).all():
            raise SettingsError(f"the demosaic method {name} returned NaN or infinity")
        return rgb.astype(np.float32, copy=False) * (high - low) + low
