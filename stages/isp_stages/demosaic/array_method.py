"""Demosaic methods that work on one whole NumPy array, and know nothing of ops or tiles."""

from abc import abstractmethod
from collections.abc import Callable
from threading import RLock

import numpy as np
from numpy.typing import ArrayLike

from isp import arrays
from isp.arrays import Array, Floats
from isp.config.code import failure
from isp.errors import IspError, SettingsError
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Shape
from isp.ops import Neighbourhood, Op
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.method import Method

# Files are developed side by side, and a research script is seldom written for threads.
_one_at_a_time = RLock()


class ArrayMethod(Method):
    """A method that is called once for each frame, with the whole mosaic."""

    @abstractmethod
    def demosaic(self, mosaic: Floats, cfa: CFA) -> ArrayLike:
        """Float RGB, (rows, columns, 3), on the scale of the float32 mosaic, (rows, columns).

        The mosaic lies within 0 to 1. Unless it came in sRGB, it holds whole periods of `cfa`,
        and a named CFA is in its standard phase: RGGB, from a block's corner.
        """

    def ops(self, job: Job) -> list[Op]:
        # A mosaic in sRGB is a benchmark's, whose figures hold only if nothing is done to it.
        origin = job.cfa.origin if job.compander else None
        cfa, name = job.cfa.shifted(*origin or (0, 0)), type(self).__name__

        def scaled(mosaic: Floats) -> Floats:
            low, span = unit_range(mosaic)
            try:
                with _one_at_a_time:
                    rgb = self.demosaic(((mosaic - low) / span).clip(0, 1), cfa)
            except IspError, MemoryError:
                raise
            except Exception as error:  # the user's code may raise anything
                cause = failure(error)
                raise SettingsError(f"the demosaic method {name} failed: {cause}") from error
            return checked_result(name, rgb, (*mosaic.shape, 3)) * span + low

        return [WholeMosaic(scaled, job.cfa, origin)]


class WholeMosaic(Neighbourhood):
    """Calls `demosaic` on a frame's mosaic, (rows, columns), for its RGB, (rows, columns, 3).

    With an `origin`, the frame is first mirrored until it holds whole periods from that place.
    """

    # Tiles would show seams: a function may look any distance, or measure all that it is given.
    whole_frame = True

    def __init__(
        self, demosaic: Callable[[Floats], Floats], cfa: CFA, origin: Shape | None = None
    ) -> None:
        self.demosaic, self.cfa = demosaic, cfa
        if origin:
            self.step, self.origin = cfa.period, origin

    def filter(self, pixels: Array, grid: Grid) -> Array:
        mosaics = arrays.to_numpy(pixels).reshape(-1, *pixels.shape[-3:-1])
        pictures = [self.demosaic(mosaic) for mosaic in mosaics]
        rgb = np.stack(pictures) if len(pictures) > 1 else pictures[0]
        return arrays.like(rgb.reshape(*pixels.shape[:-1], 3), pixels)


def unit_range(mosaic: Floats) -> tuple[float, float]:
    """The offset and the span that take the mosaic into 0 to 1. They are 0 and 1 if it fits.

    White balance lifts highlights beyond 1, and noise dips below 0. Clipping would lose both.
    """
    low = min(float(mosaic.min()), 0)
    return low, max(float(mosaic.max()), 1) - low


def checked_result(method: str, result: object, shape: tuple[int, ...]) -> Floats:
    """A method's result as float32. Raises, naming the method, if it is misshapen or NaN."""
    rgb = np.asarray(arrays.to_numpy(result) if arrays.is_tensor(result) else result)
    if rgb.shape != shape or rgb.dtype.kind != "f":
        found = "None" if result is None else f"{rgb.dtype} shaped {rgb.shape}"
        raise SettingsError(
            f"the demosaic method {method} must return floats shaped {shape}, not {found}"
        )
    if not np.isfinite(rgb).all():
        raise SettingsError(f"the demosaic method {method} returned NaN or infinity")
    return rgb.astype(np.float32, copy=False)
