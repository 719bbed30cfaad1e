"""`isp tune` on Quad: from a new value to the pixels of a window, without the browser."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from benchmarks.frames import Frames
from benchmarks.timing import joined, seconds
from isp_tuning.tune.workbench import Workbench

WINDOW = (1200, 900)
# The zoom, and whether a quick view will do.
WAYS = [(None, True), (1, True), (1, False)]
PARAMETERS = ["lens_shading.strength", "demosaic.denoise", "exposure.stops", "sharpen.amount"]


def table(frames: Frames) -> Iterator[list[str]]:
    yield [
        "a change of",
        *(f"{size:g} MP, fitted / first at 100% / all at 100%, s" for size in frames.sizes),
    ]
    benches = [Workbench(frames.raw("quad", size)) for size in frames.sizes]
    for parameter in PARAMETERS:
        change = partial(_change, *parameter.split("."), count())
        times = ([seconds(partial(change, bench, *way)) for way in WAYS] for bench in benches)
        yield [f"`{parameter}`", *(joined(each, 2) for each in times)]


def _change(
    name: str, key: str, turns: Iterator[int], bench: Workbench, zoom: float | None, quick: bool
) -> None:
    new = {key: 0.8 - next(turns) / 1000}
    stages = [(own, values | new if own == name else values) for own, values in bench.file.stages]
    bench.view(stages, WINDOW, zoom=zoom, quick=quick)
