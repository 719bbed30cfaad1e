"""`isp synth`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from isp.cli.options import (
    CFAOption,
    JobsOption,
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    SetOption,
)
from isp.config.overrides import parse_overrides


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
    leak: Annotated[float, typer.Option(help="The share from each neighbour's filter.")] = 0,
    fringes: Annotated[float, typer.Option(help="Red's enlargement, and blue's reduction.")] = 0,
    noise: Annotated[bool, typer.Option(help="Shot and read noise.")] = True,
    shot: Annotated[float | None, typer.Option(help="Variance is shot x signal + read.")] = None,
    read: Annotated[float | None, typer.Option(help="Default, like shot: the camera's.")] = None,
    row_noise: Annotated[float, typer.Option(help="The deviation of each row's offset.")] = 0,
    column_noise: Annotated[float, typer.Option(help="The same for each column.")] = 0,
    defects: Annotated[float, typer.Option(help="The share of stuck samples.")] = 0,
    overexpose: Annotated[float, typer.Option(help="Stops, to make highlights clip.")] = 0,
    clip: Annotated[bool, typer.Option(help="To 0 and the white level.")] = True,
    quantise: Annotated[bool, typer.Option(help="To whole codes.")] = True,
    burst: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="Also a handheld burst of N frames.")
    ] = 0,
    settings: SetOption = None,
    jobs: JobsOption = None,
    resume: ResumeOption = False,
    overwrite: OverwriteOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Make raws, with their ground truth, from ordinary pictures."""
    given = dict(locals())
    from isp.cli.batch import conclude, terminal_batch
    from isp.config.documents import Document
    from isp_tuning.synth.effects import Effects
    from isp_tuning.synth.files import synthesise_files

    effects = Document(None).validate(Effects, {key: given[key] for key in Effects.model_fields})
    outcomes = synthesise_files(
        pipeline,
        pictures,
        output,
        overrides=parse_overrides(settings),
        cfa=cfa,
        camera=camera,
        effects=effects,
        bits=bits,
        seed=seed,
        suffix=kind.value,
        burst=burst,
        batch=terminal_batch(jobs, scheduler, resume, overwrite),
    )
    tried = [outcome for outcome in outcomes if not outcome.skipped]
    print(f"wrote {sum(not outcome.error for outcome in tried)} of {len(tried)} raws to {output}")
    conclude(outcomes)
