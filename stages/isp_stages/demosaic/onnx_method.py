"""Anyone's ONNX file as a demosaic method."""

import re
from collections.abc import Callable
from functools import partial
from itertools import product
from math import isqrt, lcm
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from isp.arrays import Floats
from isp.config.documents import CFASpec
from isp.errors import SettingsError, UnavailableError
from isp.grid.borders import mirrored
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Region, Shape
from isp.model.metadata import Metadata
from isp.ops import Curve, Op
from isp_stages.demosaic.array_method import WholeMosaic, checked_result, unit_range
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.method import Method
from isp_stages.demosaic.onnx_file import OnnxFile, Window, first_pixel, windows
from isp_stages.demosaic.unified import inputs as unified

TILE_OVERLAP = 32


class OnnxMethod(Method):
    """A network in an ONNX file, from a mosaic shaped (1, 1, H, W) to RGB shaped (1, 3, H, W).

    The masks and the noise level follow the mosaic: as inputs of their own where the network has
    that many, and otherwise as more channels. A file from `isp export` needs no parameters.
    """

    path: ClassVar[Path]

    packed: bool = False
    """Whether it takes a plane for each site of a square, in reading order, at reduced size."""
    sparse: bool = False
    """Whether it takes three planes of colour, which are 0 where the colour was not measured."""
    masks: bool = False
    """Whether it also takes three planes that are 1 where red, green or blue was measured."""
    noise_level: bool = False
    """Whether it also takes the noise's standard deviation, and so does the denoising."""
    phase: CFASpec | None = None
    """The only pattern that it takes, such as `GRBG` or `quad:RGGB`."""
    linear: bool = False
    """Whether it works in linear light."""
    multiple: int = Field(default=1, ge=1, le=512)
    """What the sides of its input must divide by."""
    margin: int = Field(default=0, ge=0, le=512)
    """Pixels to mirror onto each side of its input. Its result may lack up to as many."""
    tile: int = Field(default=2048, ge=96)
    """The longest side that it is given. A larger frame goes in overlapping tiles."""

    @property
    def cfas(self) -> tuple[str, ...] | None:  # type: ignore[override]
        """The name of the one pattern that it takes, if it is bound to one."""
        return (pattern.name,) if (pattern := self._pattern()) and pattern.name else None

    @property
    def denoises(self) -> bool:  # type: ignore[override]
        """Whether it is told the noise, and so removes it."""
        return self.noise_level or self._is_export()

    def resolve(self, meta: Metadata) -> Self:
        assert meta.cfa
        self._origin(meta.cfa)
        return self

    def ops(self, job: Job) -> list[Op]:
        return [
            WholeMosaic(partial(self._export if self._is_export() else self._own, job), job.cfa)
        ]

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if self.packed and self.sparse:
            raise ValueError("give packed or sparse, not both")
        return self

    def _file(self) -> OnnxFile:
        return OnnxFile.load(self.path)

    def _is_export(self) -> bool:
        return self._file().metadata.keys() >= {"cfa", "signal", "rgb"}

    def _pattern(self) -> CFA | None:
        spec = self._file().metadata["cfa"].partition(",")[0] if self._is_export() else self.phase
        return CFA.parse(spec) if spec else None

    def _origin(self, cfa: CFA) -> Shape | None:
        """Where the network's own phase starts in the frame, if it has one."""
        if not (pattern := self._pattern()):
            return None
        for y, x in np.ndindex(cfa.period):
            if cfa.shifted(y, x) == pattern:
                return y, x
        raise UnavailableError(f"{self.path.name} takes {pattern}, not {cfa}")

    def _export(self, job: Job, mosaic: Floats) -> Floats:
        """Runs a file of `isp export`, whose signal has a border that its noise plane lacks."""
        file = self._file()
        outer, tile = (shape[-1] or 0 for shape in file.shapes.values())
        overlap = int(re.findall(r"outer (\d+)", file.metadata["rgb"])[0])

        def demosaic(window: Region) -> Floats:
            held = window.grown((outer - tile) // 2)
            pixels, grid = _gathered(mosaic, held, job.cfa)
            signal, noise_sigma = unified.inputs(job, pixels, grid)
            rgb = file.run([_planar(signal), _planar(window.cut(noise_sigma, held))])
            rgb = unified.output(job, np.moveaxis(rgb[0], 0, 2))
            if job.meta.noise:
                return np.asarray(rgb)
            return np.asarray(job.keep_measured(rgb, *_gathered(mosaic, window, job.cfa)))

        axes = zip(mosaic.shape, job.cfa.period, self._origin(job.cfa) or (0, 0))
        return _tiled(demosaic, *(windows(size, tile, overlap, *rest) for size, *rest in axes))

    def _own(self, job: Job, mosaic: Floats) -> Floats:
        """Runs a network of the user's, as the parameters describe it."""
        file, encoding = self._file(), job.compander.op if job.compander else Curve.transfer("srgb")

        def as_wanted(pixels: Floats) -> Floats:
            return np.asarray(encoding.backward(pixels)) if self.linear else pixels

        low, span = unit_range(as_wanted(np.array([[[mosaic.min()], [mosaic.max()]]])))
        side = self._packing(job.cfa)

        def demosaic(window: Region) -> Floats:
            pixels, at = _gathered(mosaic, window, job.cfa)
            samples, masks = (as_wanted(pixels) - low) / span, at.repeat(job.cfa.masks)
            planes = [samples * masks if self.sparse else samples, *[masks] * self.masks]
            tensors = [_packed(_planar(plane), side) for plane in planes]
            if self.noise_level:
                noise_sigma = job.deviation(pixels, at)
                noise_sigma = as_wanted(pixels + noise_sigma) - as_wanted(pixels - noise_sigma)
                tensors += [_packed(_planar(noise_sigma / (2 * span)), side).mean(1, keepdims=True)]
            rgb = self._checked(file.run(self._as_inputs(tensors)), window.shape) * span + low
            return np.asarray(encoding.forward(rgb)) if self.linear else rgb

        return _tiled(demosaic, *(self._windows(job, mosaic.shape, axis) for axis in (0, 1)))

    def _packing(self, cfa: CFA) -> int:
        """The side of the squares that are packed: 2, or the period if the channels say so."""
        if not self.packed:
            return 1
        shapes = list(self._file().shapes.values())
        if (channels := shapes[0][1]) is None:
            return lcm(*cfa.period)
        if len(shapes) == 1:
            channels = (channels - self.noise_level) // (1 + 3 * self.masks)
        return max(isqrt(max(channels, 0)), 2)

    def _windows(self, job: Job, shape: tuple[int, ...], axis: int) -> list[Window]:
        size, period, side = shape[axis], job.cfa.period[axis], self._packing(job.cfa)
        # As for a function, a mosaic in sRGB stays as it is unless the parameters ask for more.
        origin = self._origin(job.cfa) or (job.cfa.origin if job.compander else (0, 0))
        step = lcm(self.multiple, side, period if job.compander or self.phase else 1)
        start = first_pixel(self.margin, period, origin[axis])
        length = size + self.margin - start
        length += -length % step
        declared = next(iter(self._file().shapes.values()))
        if len(declared) != 4:
            raise SettingsError(
                f"the demosaic method {self.path.name} must take four axes, as in (1, 1, H, W), "
                f"not {len(declared)}"
            )
        fixed = (declared[2 + axis] or 0) * side
        if length <= (fixed or self.tile):
            return [Window(start, fixed or length, range(size))]
        length = fixed or self.tile - self.tile % step
        overlap = max(self.margin, min(TILE_OVERLAP, length // 4))
        return windows(size, length, overlap, period, origin[axis])

    def _as_inputs(self, tensors: list[Floats]) -> list[Floats]:
        shapes = list(self._file().shapes.values())
        if len(shapes) == 1:
            tensors = [np.concatenate(tensors, 1)]
        elif self.noise_level and (len(shapes[-1]) < 4 or shapes[-1][2:] == [1, 1]):
            tensors[-1] = np.full((1,) * len(shapes[-1]), tensors[-1].mean())
        if len(shapes) != len(tensors) or shapes[0][1] not in (None, tensors[0].shape[1]):
            taken = [tuple(size or "any" for size in shape) for shape in shapes]
            raise SettingsError(
                f"the demosaic method {self.path.name} takes {', '.join(map(str, taken))}, but is "
                f"given {', '.join(str(tensor.shape) for tensor in tensors)}: say what it wants "
                "with packed, sparse, masks or noise_level"
            )
        return tensors

    def _checked(self, result: Floats, shape: Shape) -> Floats:
        """The network's result as (rows, columns, 3), with zeros for any margin that it lacks."""
        lost = (shape[0] - np.shape(result)[2]) // 2 if np.ndim(result) == 4 else 0
        lost = lost if 0 <= lost <= self.margin else 0
        wanted = 1, 3, shape[0] - 2 * lost, shape[1] - 2 * lost
        rgb = np.moveaxis(checked_result(self.path.name, result, wanted)[0], 0, 2)
        return np.pad(rgb, ((lost, lost), (lost, lost), (0, 0))) if lost else rgb


def _gathered(mosaic: Floats, window: Region, cfa: CFA) -> tuple[Floats, Grid]:
    """A window that may overhang the frame, shaped (rows, columns, 1), and where it came from."""
    grid = mirrored(window, (len(mosaic), mosaic.shape[1]), cfa.tile)
    return mosaic[np.ix_(*grid)][..., None], grid


def _planar(pixels: Floats) -> Floats:
    return np.moveaxis(pixels, 2, 0)[None]


def _packed(planes: Floats, side: int) -> Floats:
    """A pixel unshuffle, in torch's order."""
    _, channels, height, width = planes.shape
    squares = planes.reshape(channels, height // side, side, width // side, side)
    return squares.transpose(0, 2, 4, 1, 3).reshape(1, -1, height // side, width // side)


def _tiled(
    demosaic: Callable[[Region], Floats], rows: list[Window], columns: list[Window]
) -> Floats:
    rgb = np.empty((rows[-1].kept.stop, columns[-1].kept.stop, 3), np.float32)
    for y, x in product(rows, columns):
        window = Region(y.start, x.start, y.start + y.length, x.start + x.length)
        kept = Region(y.kept.start, x.kept.start, y.kept.stop, x.kept.stop)
        kept.cut(rgb)[:] = kept.cut(demosaic(window), window)
    return rgb
