"""Whole pipelines, DNG to JPEG as a process and DNG to array in a warm one.

Peers get the frame as Bayer, the only pattern that they develop, and their default settings.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError

import rawpy

import isp
from benchmarks.frames import Frames
from benchmarks.timing import BY_CFA, Command, joined, seconds
from isp.grid.cfa import BLOCKS

ROUTES = {
    name: (name, "base") for name in ("full", "fast", "classical", "linear", "binned", "remosaic")
}
ROUTES["full, large"] = "full", "large"
BATCH = 50
RAWPY = (
    "import cv2, rawpy, sys;"
    "cv2.imwrite(sys.argv[2], rawpy.imread(sys.argv[1]).postprocess(use_camera_wb=True)[..., ::-1])"
)


def beside_peers(frames: Frames) -> Iterator[list[str]]:
    small, large = frames.sizes
    yield [
        BY_CFA,
        f"process, {small:g} MP, s",
        f"process, {large:g} MP, s",
        "peak MB",
        f"library, {small:g} MP, ms/MP",
        f"library, {large:g} MP, ms/MP",
    ]

    def row(
        name: str,
        cfas: list[str],
        command: Callable[[Path], Command],
        call: Callable[[Path], object] | None,
    ) -> list[str]:
        raws = {size: [frames.raw(cfa, size) for cfa in cfas] for size in frames.sizes}
        commands = {size: list(map(command, paths)) for size, paths in raws.items()}
        cells = [joined(map(seconds, each), 2) for each in commands.values()]
        cells.append(f"{max(each.peak for each in commands[large]):.0f}")
        for size, paths in raws.items():
            cells.append(
                joined(1e3 * seconds(partial(call, p)) / size for p in paths) if call else ""
            )
        return [name, *cells]

    for name, route in ROUTES.items():
        yield row(
            f"isp {name}",
            list(BLOCKS),
            partial(_command, frames, *route),
            partial(_develop, frames, *route),
        )
    for name, peer in peers(frames).items():
        yield row(name, ["bayer"], peer, _rawpy if name == "rawpy" else None)


def of_captures(frames: Frames) -> Iterator[list[str]]:
    """Real files bring the lens profiles, looks and gain maps that the patchworks lack."""
    commands = {"isp full": partial(_command, frames, "full", "base"), **peers(frames)}
    yield ["s", *commands]
    for raw in sorted(frames.options.captures.glob("*.dng")) if frames.options.captures else []:
        yield [raw.name, *(_seconds_if_able(command(raw)) for command in commands.values())]


def in_a_batch(frames: Frames) -> Iterator[list[str]]:
    """One command for a folder of small frames."""
    raws, out = frames.folder / "batch", frames.folder / "batch_out"
    raws.mkdir()
    for number in range(BATCH):
        shutil.copy(frames.raw("bayer", frames.sizes[0]), raws / f"{number}.dng")
    commands = {
        "isp full": ["isp", "run", "full", raws, "-o", out],
        "darktable": ["darktable-cli", raws, out / "$(FILE_NAME).jpg", *_darktable(frames)],
        "RawTherapee": ["rawtherapee-cli", "-o", out, "-d", "-c", raws],
    }
    yield [f"{BATCH} frames of {frames.sizes[0]:g} MP", "s"]

    def afresh(command: Command) -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        command()

    for name, words in commands.items():
        if shutil.which(str(words[0])):
            yield [name, f"{seconds(partial(afresh, Command(*words))):.2f}"]


def peers(frames: Frames) -> dict[str, Callable[[Path], Command]]:
    """The converters that are installed, each from a raw to a JPEG."""
    out = frames.folder / "peer.jpg"
    known: dict[str, Callable[[Path], list[object]]] = {
        "darktable": lambda raw: ["darktable-cli", raw, out, *_darktable(frames)],
        "RawTherapee": lambda raw: ["rawtherapee-cli", "-o", out, "-d", "-c", raw],
        "rawpy": lambda raw: [sys.executable, "-c", RAWPY, raw, out],
    }
    return {
        name: partial(lambda words, raw: Command(*words(raw), replaces=out), words)
        for name, words in known.items()
        if shutil.which(str(words(out)[0]))
    }


def _darktable(frames: Frames) -> list[object]:
    return ["--core", "--configdir", frames.folder]


def _seconds_if_able(command: Command) -> str:
    try:
        return f"{seconds(command):.2f}"
    except CalledProcessError:
        return "cannot"


def at_scale(frames: Frames) -> Iterator[list[str]]:
    yield [f"`isp run full`, {BY_CFA}", "s", "ms/MP", "peak MB"]
    for size in (frames.options.large * times / 12 for times in (12, 50, 200)):
        times, peaks = [], []
        for cfa in BLOCKS:
            command = _command(frames, "full", "base", raw := frames.raw(cfa, size))
            times.append(seconds(command))
            peaks.append(command.peak)
            raw.unlink()
        yield [
            f"{size:g} MP",
            joined(times, 1),
            joined(1e3 * t / size for t in times),
            joined(peaks),
        ]


def _command(frames: Frames, pipeline: str, model: str, raw: Path) -> Command:
    options = "--set", f"demosaic.model={model}", "--device", frames.options.device
    return Command("isp", "run", pipeline, raw, "-o", frames.folder / "out", *options)


def _develop(frames: Frames, pipeline: str, model: str, raw: Path) -> object:
    chain = isp.Pipeline.load(pipeline, {"demosaic.model": model})
    return chain.run(isp.read(raw), device=frames.options.device)


def _rawpy(raw: Path) -> object:
    return rawpy.imread(str(raw)).postprocess(use_camera_wb=True)
