"""Whole pipelines, DNG to JPEG as a process and DNG to array in a warm one.

Peers get the frame as Bayer, the only pattern that they develop, and their default settings.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import rawpy

import isp
from benchmarks.frames import Frames
from benchmarks.timing import BY_CFA, Command, joined, seconds
from isp.grid.cfa import BLOCKS

ROUTES = {
    name: (name, "base") for name in ("full", "fast", "classical", "linear", "binned", "remosaic")
}
ROUTES["full, large"] = "full", "large"
RAWPY = (
    "import cv2, rawpy, sys;"
    "cv2.imwrite(sys.argv[2], rawpy.imread(sys.argv[1]).postprocess(use_camera_wb=True)[..., ::-1])"
)


def beside_peers(frames: Frames) -> Iterator[list[str]]:
    (small, large), out = frames.sizes, frames.folder / "out.jpg"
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
    peers = {
        "darktable": lambda raw: [
            "darktable-cli",
            raw,
            out,
            "--core",
            "--configdir",
            frames.folder,
        ],
        "RawTherapee": lambda raw: ["rawtherapee-cli", "-o", out, "-d", "-c", raw],
        "rawpy": lambda raw: [sys.executable, "-c", RAWPY, raw, out],
    }
    for name, words in peers.items():
        if shutil.which(words(out)[0]):
            call = _rawpy if name == "rawpy" else None
            yield row(name, ["bayer"], lambda raw, w=words: Command(*w(raw), replaces=out), call)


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
