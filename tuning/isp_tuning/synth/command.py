"""`isp synth`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import isp
from isp.atomic import real
from isp.batch.destinations import destinations, protect_inputs
from isp.cli.options import (
    CFAOption,
    JobsOption,
    ResumeOption,
    SchedulerOption,
    SetOption,
    parse_settings,
)


class Format(StrEnum):
    DNG = "dng"
    RAW = "raw"
    NPY = "npy"


def synth(
    pipeline: Annotated[str, typer.Argument(help="The pipeline to run in reverse.")],
    pictures: Annotated[
        list[Path], typer.Argument(metavar="PICTURE...", help="Or folders or wildcards.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    cfa: CFAOption = None,
    camera: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A camera file or a real raw. Default: drawn at random."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    kind: Annotated[Format, typer.Option("--format", help="raw is a dump.")] = Format.DNG,
    bits: Annotated[int | None, typer.Option(min=8, max=16, help="Default: the camera's.")] = None,
    blur: Annotated[float, typer.Option(help="The lens's deviation, in pixels.")] = 0,
    shading: Annotated[float, typer.Option(help="Stops lost in the corners.")] = 0,
    block_gains: Annotated[float, typer.Option(help="The deviation of photosites' gains.")] = 0,
    crosstalk: Annotated[float, typer.Option(help="The share spread over the block.")] = 0,
    noise: Annotated[bool, typer.Option(help="Shot and read noise.")] = True,
    shot: Annotated[float | None, typer.Option(help="Variance is shot x signal + read.")] = None,
    read: Annotated[float | None, typer.Option(help="Default, like shot: the camera's.")] = None,
    row_noise: Annotated[float, typer.Option(help="The deviation of each row's offset.")] = 0,
    defects: Annotated[float, typer.Option(help="The share of stuck samples.")] = 0,
    overexpose: Annotated[float, typer.Option(help="Stops, to make highlights clip.")] = 0,
    clip: Annotated[bool, typer.Option(help="To 0 and the white level.")] = True,
    quantise: Annotated[bool, typer.Option(help="To whole codes.")] = True,
    settings: SetOption = None,
    jobs: JobsOption = None,
    resume: ResumeOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Make raws, with their ground truth, from ordinary pictures."""
    given = dict(locals())
    from isp.batch import stamps
    from isp.batch.item import Item
    from isp.cli.batch import Batch
    from isp.config.documents import Document
    from isp_tuning.pictures.files import find_pictures
    from isp_tuning.synth.effects import Effects
    from isp_tuning.synth.files import companions, make
    from isp_tuning.synth.synthesis import Synthesis

    effects = Document(None).validate(Effects, {key: given[key] for key in Effects.model_fields})
    chain = isp.Pipeline.load(pipeline, parse_settings(settings))
    synthesis = Synthesis(chain, cfa, _camera(camera) if camera else None, effects, bits)
    sources = find_pictures(pictures)
    targets = destinations(dict.fromkeys(sources, Path()), f"{output}/", f".{kind}")
    stamp = stamps.of(chain, cfa, camera and real(camera), effects, bits, seed)
    items = [
        Item(file, (raw, *companions(raw)), stamp=stamp) for file, raw in zip(sources, targets)
    ]
    protect_inputs(
        [*sources, camera, Path(pipeline)], (path for item in items for path in item.outputs)
    )
    batch = Batch(jobs, scheduler)
    if resume:
        items = batch.unfinished(items, Path(pipeline), camera)
    made = sum(1 for _ in batch.run(partial(make, synthesis, seed), items))
    print(f"wrote {made} of {len(items)} raws to {output}")
    batch.conclude()


def _camera(path: Path) -> Any:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return isp.Camera.load(path)
    return isp.Pipeline(["cfa_detect"]).plan(isp.read(path)).meta
