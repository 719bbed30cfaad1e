"""Looking inside a pipeline: each stage's output, and a parameter's effect."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from math import ceil
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from PIL import Image

from isp.atomic import atomically, write_whole
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.grid.region import Box, Region
from isp.model.frame import Frame
from isp.model.preview import as_png, preview

CELL, GAP, LINE = 640, 8, 20


def dump_paths(stage_names: Sequence[str], folder: Path) -> list[Path]:
    """The files of a dump: each stage's `.npy`, then each one's preview, then `stages.json`."""
    stems = [f"{number:02}_{name}" for number, name in enumerate(stage_names, 1)]
    names = [f"{stem}{suffix}" for suffix in (".npy", ".png") for stem in stems]
    return [folder / name for name in (*names, "stages.json")]


def dump_steps(plan: Plan, folder: Path) -> None:
    """Writes each stage's output and preview, and `stages.json` with statistics and times."""
    pixels, report = plan.pixels, []
    paths = dump_paths([step.stage.name for step in plan.steps], folder)
    for step, path in zip(plan.steps, paths):
        start = perf_counter()
        pixels = Executor(pixels, step.ops).render()
        seconds, frame = step.seconds + perf_counter() - start, Frame(pixels, step.meta)
        with atomically(path) as partial, partial.open("wb") as file:
            np.save(file, np.asarray(frame, np.float32))
        write_whole(path.with_suffix(".png"), as_png(preview(pixels, step.meta)))
        report.append(
            {
                "stage": step.stage.name,
                "parameters": step.stage.model_dump(mode="json"),
                "domain": step.meta.domain.value,
                "shape": np.asarray(frame).shape,
                "seconds": seconds,
                "statistics": _statistics(frame),
            }
        )
    write_whole(paths[-1], json.dumps(report, indent=1))


def _statistics(frame: Frame) -> dict[str, dict[str, float]]:
    pixels, cfa = frame.pixels, frame.meta.cfa
    if cfa:
        colours = Region.whole(frame.meta.shape).grid.repeat(cfa.tile.astype(np.uint8))
        planes = [pixels[colours == colour] for colour in range(3)]
    else:
        planes = list(np.moveaxis(pixels, 2, 0))
    return {
        name: {kind: float(getattr(plane, kind)()) for kind in ("min", "mean", "std", "max")}
        for name, plane in zip("RGB" if len(planes) > 1 else "Y", planes)
    }


def contact_sheet(
    pipeline: Pipeline, frame: Frame, sweeps: Mapping[str, Sequence[Any]], roi: Box | None = None
) -> Frame:
    """A labelled picture for each combination of values. A region of interest keeps its pixels."""
    from PIL import ImageDraw, ImageFont

    settings = [dict(zip(sweeps, values)) for values in product(*sweeps.values())]
    side = max(roi[2:]) if roi else CELL
    results = (pipeline.but(each).run(frame, roi=roi) for each in settings)
    cells = [preview(result.pixels, result.meta, side) for result in results]
    labels = ["\n".join(f"{key} = {value}" for key, value in each.items()) for each in settings]
    font = ImageFont.load_default(14)
    longest = max(font.getlength(line) for label in labels for line in label.splitlines())
    width = ceil(max(longest, *(cell.shape[1] for cell in cells))) + GAP
    height = max(len(cell) for cell in cells) + LINE * len(sweeps) + GAP
    across = len(list(sweeps.values())[-1]) if len(sweeps) > 1 else min(len(cells), 4)
    sheet = Image.new(
        "RGB", (across * width + GAP, ceil(len(cells) / across) * height + GAP), "#222"
    )
    for index, (cell, label) in enumerate(zip(cells, labels)):
        left, top = GAP + index % across * width, GAP + index // across * height
        ImageDraw.Draw(sheet).multiline_text((left, top), label, "white", font)
        sheet.paste(Image.fromarray(cell), (left, top + LINE * len(sweeps)))
    return Frame.from_rgb(np.asarray(sheet))
