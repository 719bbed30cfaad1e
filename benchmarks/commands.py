"""The other commands on Quad, as a process and as a call in a warm one."""

import io
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import isp
from benchmarks.frames import Frames, patchwork, photographs, shape_of
from benchmarks.timing import Command, seconds
from isp.cli.main import main
from isp.engine.executor import Executor
from isp.grid.region import Region
from isp.ops.geometry import Scale
from isp_tuning.calibrate import chart
from isp_tuning.synth.effects import Effects
from isp_tuning.synth.standard_camera import standard_camera
from isp_tuning.synth.synthesis import Synthesis

COMMANDS = [
    "--help",
    "stages",
    "info photo.dng",
    "probe photo.raw --thumbnails probe.png",
    "sequence full photo.dng photo.dng photo.dng -o video.y4m",
    "synth full photo.png -o raws",
    "compare photo.png -o report",
    "compare photo.dng -o report",
    "eval photo.png --cfa quad --method base",
    "eval photo.dng --truth photo.png --method base",
    "calibrate black dark.dng --camera camera.yaml",
    "calibrate shading flat.dng --camera camera.yaml",
    "calibrate colour chart.dng --camera camera.yaml",
    "calibrate noise dark.dng flat.dng chart.dng --camera camera.yaml",
    "run full chart.dng --camera camera.yaml",
    "calibrate export pi.json --camera camera.yaml --bits 12",
    "calibrate import pi.json --camera imported.yaml --bits 12",
    "calibrate white bright.dng --camera imported.yaml",
    "calibrate crosstalk flawed.dng --camera flaws.yaml",
    "calibrate fringes flawed.dng --camera flaws.yaml",
    "measure sharpness edge.dng --plot plot.png",
    "measure noise dark.dng flat.dng chart.dng --plot plot.png",
    "measure colour chart.dng --plot plot.png",
    "measure flatness flat.dng --plot plot.png",
]
# Their times do not depend on the size of a frame.
TRAINING = [
    "adapt flawed.dng --steps 100 -o adapted.safetensors",
    "export -o model.onnx",
    "train fine_tune --pictures photos --steps 100 -o m.safetensors",
]
PLACES = ("raws", "report", "photos")


def table(frames: Frames) -> Iterator[list[str]]:
    yield ["`isp`", *(f"{size:g} MP, process / warm, s" for size in frames.sizes), "peak MB"]
    folders = [_prepared(frames, size) for size in frames.sizes]
    for line in COMMANDS:
        yield _row(line, folders)


def of_training(frames: Frames) -> Iterator[list[str]]:
    yield ["`isp`", "process / warm, s", "peak MB"]
    folder = frames.folder / "training"
    for number, picture in enumerate(photographs()):
        isp.write(isp.Frame.from_rgb(picture), folder / "photos" / f"photo{number}.png")
    raw = isp.read(frames.raw("quad", 1))
    bends = Region.whole(raw.meta.shape).grid.repeat(np.array([[[1.0], [0.99]], [[0.98], [0.97]]]))
    isp.write(isp.Frame((raw.pixels**bends).astype(np.uint16), raw.meta), folder / "flawed.dng")
    for line in TRAINING:
        yield _row(line, [folder])


def _row(line: str, folders: list[Path]) -> list[str]:
    row = [f"`{line.partition(' -')[0]}`"]
    for folder in folders:
        words = [str(folder / w) if "." in w or w in PLACES else w for w in line.split()]
        # Training would otherwise resume at its end.
        checkpoint = folder / "m.checkpoint"
        command = Command("isp", *words, replaces=checkpoint)
        row.append(f"{seconds(command):.2f} / {seconds(partial(_call, words, checkpoint)):.2f}")
    return [*row, f"{command.peak:.0f}"]


def _call(words: list[str], replaces: Path) -> None:
    replaces.unlink(missing_ok=True)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        try:
            main(words)
        except SystemExit as end:
            assert not end.code, words


def _prepared(frames: Frames, megapixels: float) -> Path:
    folder, shape = frames.folder / f"commands{megapixels:g}", shape_of(megapixels)
    isp.write(isp.Frame.from_rgb(patchwork(shape)), folder / "photo.png")
    isp.write(isp.read(frames.raw("quad", megapixels)), folder / "photo.dng")
    isp.read(folder / "photo.dng").pixels.astype("<u2").tofile(folder / "photo.raw")
    board = np.full((420, 560, 3), 0.01, np.float32)
    for (y, x), colour in zip(np.ndindex(4, 6), chart.reference().reshape(-1, 3)):
        board[77 + 70 * y :, 77 + 70 * x :][:56, :56] = 0.7 * colour
    board = Executor(board, [Scale(board.shape[:2], shape)]).render()
    sensor = Synthesis(
        isp.Pipeline.load("linear"), "quad", standard_camera(2e-4), Effects(shading=0.7), 12
    )
    flawed = replace(sensor, effects=Effects(leak=0.04, fringes=3 / np.hypot(*shape)))
    isp.write(flawed(patchwork(shape)).raw, folder / "flawed.dng")
    y, x = np.indices(shape, np.float32)[..., None]
    edge = 0.35 + 0.25 * np.tanh(x - shape[1] / 2 - 0.1 * y)
    scenes = {"dark": 0, "flat": 0.7, "bright": 9, "edge": edge, "chart": board}
    for name, values in scenes.items():
        scene = np.zeros_like(board) + values
        raw = sensor(isp.Frame.from_rgb(scene, isp.Domain.WORKING_RGB)).raw
        isp.write(isp.Frame(raw.pixels, raw.meta.replace(shading=())), folder / f"{name}.dng")
    return folder
