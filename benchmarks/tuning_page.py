"""`isp tune` on Quad: from a new value to the pixels of a window, without the browser."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from benchmarks.frames import Frames
from benchmarks.timing import seconds
from isp_tuning.tune.workbench import Workbench

WINDOW = (1200, 900)
PARAMETERS = ["lens_shading.strength", "demosaic.denoise", "exposure.stops", "sharpen.amount"]


def table(frames: Frames) -> Iterator[list[str]]:
    yield ["a change of", *(f"{size:g} MP, fitted / at 100%, s" for size in frames.sizes)]
    benches = [Workbench(frames.raw("quad", size)) for size in frames.sizes]
    for parameter in PARAMETERS:
        change = partial(_change, *parameter.split("."), count())
        times = ([seconds(partial(change, bench, zoom)) for zoom in (None, 1)] for bench in benches)
        yield [f"`{parameter}`", *("{:.2f} / {:.2f}".format(*pair) for pair in times)]


def _change(
    name: str, key: str, turns: Iterator[int], bench: Workbench, zoom: float | None
) -> None:
    new = {key: 0.8 - next(turns) / 1000}
    stages = [(own, values | new if own == name else values) for own, values in bench.file.stages]
    bench.view(stages, WINDOW, zoom=zoom)
