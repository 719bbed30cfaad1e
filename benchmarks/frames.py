"""The inputs: patchworks of scikit-image's photographs, as a 12-bit sensor would record them."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from skimage import data

import isp
from benchmarks.storage import store
from isp.arrays import Floats
from isp.grid.region import Region, Shape
from isp_tuning.pictures.files import find_pictures, read_picture
from isp_tuning.synth.standard_camera import standard_camera
from isp_tuning.synth.synthesis import Synthesis

CELL = 288


def photographs() -> list[Floats]:
    return [
        picture / np.float32(255)
        for picture in (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())
    ]


def shape_of(megapixels: float) -> Shape:
    unit = max(round((megapixels * 1e6 / 12) ** 0.5 / 8), 1) * 8
    return 3 * unit, 4 * unit


def patchwork(shape: Shape) -> Floats:
    a, b, c, d = (picture[:CELL, 100 : 100 + CELL] for picture in photographs())
    return Region.whole(shape).grid.repeat(np.vstack([np.hstack([a, b]), np.hstack([c, d])]))


@dataclass
class Frames:
    folder: Path
    options: Namespace

    @property
    def sizes(self) -> tuple[float, float]:
        return self.options.small, self.options.large

    def raw(self, cfa: str, megapixels: float) -> Path:
        if not (path := self.folder / f"{cfa}_{megapixels:g}.dng").exists():
            synthesis = Synthesis(isp.Pipeline.load("fast"), cfa, standard_camera(1e-4), bits=12)
            part, shape = synthesis(patchwork((2 * CELL,) * 2)).raw, shape_of(megapixels)
            codes = Region.whole(shape).grid.repeat(part.pixels.astype(np.uint16))
            isp.write(isp.Frame(codes, part.meta.resized(shape)), path)
            store(path, path)  # uncompressed, so that decoding is timed in one table alone
        return path

    def truths(self) -> list[Floats]:
        folder = self.options.pictures
        return list(map(read_picture, find_pictures([folder]))) if folder else photographs()
