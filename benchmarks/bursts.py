"""`isp run full --merge`, from DNGs to a JPEG, beside one frame alone."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import isp
from benchmarks.frames import CELL, Frames, patchwork, shape_of
from benchmarks.timing import Command, seconds
from isp.grid.region import Region
from isp_tuning.synth.standard_camera import NOISY, standard_camera
from isp_tuning.synth.synthesis import Synthesis

COUNTS = 1, 2, 8


def table(frames: Frames) -> Iterator[list[str]]:
    yield ["Quad", *(f"{count} of 8 frames" for count in COUNTS), "each further frame"]
    for size in (*frames.sizes, frames.options.large * 50 / 12):
        paths = burst(folder := frames.folder / "burst", size, max(COUNTS))
        options = "--merge", "-o", folder / "out", "--device", frames.options.device
        commands = [Command("isp", "run", "full", *paths[:count], *options) for count in COUNTS]
        times = list(map(seconds, commands))
        further = (times[-1] - times[-2]) / (COUNTS[-1] - COUNTS[-2])
        cells = (f"{time:.1f} s, {each.peak:.0f} MB" for time, each in zip(times, commands))
        yield [f"{size:g} MP", *cells, f"{further:.2f} s"]
        shutil.rmtree(folder)


def burst(folder: Path, megapixels: float, count: int) -> list[Path]:
    """Frames of a patchwork, each shifted by a few pixels and with noise of its own."""
    synthesis = Synthesis(isp.Pipeline.load("fast"), "quad", standard_camera(NOISY), bits=12)
    scene, shape, paths = patchwork((2 * CELL,) * 2), shape_of(megapixels), []
    for index, shift in enumerate(np.random.default_rng(0).integers(-8, 9, (count, 2))):
        part = synthesis(np.roll(scene, shift, (0, 1)), index).raw
        codes = Region.whole(shape).grid.repeat(part.pixels.astype(np.uint16))
        paths.append(folder / f"{index}.dng")
        isp.write(isp.Frame(codes, part.meta.resized(shape)), paths[-1])
    return paths
