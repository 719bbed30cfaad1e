"""`isp.demosaic`: the demosaic stage alone, on an array."""

import warnings
from collections.abc import Callable
from os import PathLike, fspath
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from isp.arrays import Floats
from isp.engine.stage import Stage
from isp.errors import InputError, SettingsError, unknown
from isp.grid.cfa import CFA
from isp.grid.fields import Dense
from isp.model.frame import Frame
from isp.model.metadata import Noise


def demosaic(
    mosaic: ArrayLike,
    cfa: str | CFA = "bayer",
    method: str | Callable[..., Any] = "unified",
    *,
    model: str | PathLike[str] | None = None,
    encoding: Literal["linear", "srgb"] = "linear",
    noise: tuple[float, float] | None = None,
    missing: ArrayLike | None = None,
    **parameters: Any,
) -> Floats:
    """RGB, shaped (rows, columns, 3), from a float mosaic on a scale of 0 to 1.

    `method` is a method's name, or a function from `(mosaic, cfa)` to RGB. `noise` is (shot, read
    variance) and turns denoising on. `missing`, shaped (rows, columns), is true at the samples to
    fill in. Other keywords are parameters of the stage or the method. A fall-back warns.

    >>> demosaic(np.full((8, 8), 0.5), "quad", "lmmse").round(3)[0, 0].tolist()
    [0.5, 0.5, 0.5]
    """
    if encoding not in ("linear", "srgb"):
        raise SettingsError(unknown("encoding", encoding, ["linear", "srgb"]))
    meta: dict[str, Any] = {"transfer": "srgb" if encoding == "srgb" else None}
    if noise is not None:
        if len(noise) != 2 or not np.all(np.concatenate([np.ravel(t) for t in noise]) >= 0):
            raise SettingsError("noise is (shot, read variance), and neither is negative")
        meta["noise"] = Noise.of(*noise)
    if missing is not None:
        mask = np.asarray(missing, bool)
        if mask.shape != np.shape(mosaic):
            raise InputError(f"the mask is {mask.shape}, but the mosaic is {np.shape(mosaic)}")
        mosaic = np.where(mask, 0, np.asarray(mosaic))
        meta["missing"] = Dense(mask[..., None])
    values = {"method": method, "denoise": noise is not None}
    if model:
        parameters["model"] = fspath(model)
    stage = Stage.named("demosaic", **values | parameters)
    result = stage(Frame.from_mosaic(mosaic, cfa, **meta))
    for notice in result.record.notices:
        warnings.warn(notice, stacklevel=2)
    return np.asarray(result)
