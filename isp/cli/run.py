"""`isp run`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isp.cli.console import note
from isp.cli.options import (
    CameraOption,
    CFAOption,
    FrameOption,
    JobsOption,
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    SetOption,
    parse_box,
)
from isp.config.overrides import parse_overrides
from isp.errors import SettingsError

if TYPE_CHECKING:
    from isp.batch.developing import Report
    from isp.batch.item import Item


class Space(StrEnum):
    SRGB = "srgb"
    DISPLAY_P3 = "display-p3"
    ADOBE_RGB = "adobe-rgb"
    REC2020 = "rec2020"
    PROPHOTO = "prophoto"
    LINEAR = "linear"


def run(
    pipeline: Annotated[
        str,
        typer.Argument(
            help="A YAML file, or full, classical, fast, linear, binned, remosaic, denoised."
        ),
    ],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Raw files, folders or wildcards.")
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE|DIR",
            help="Its suffix picks the format. Default: <stem>_<pipeline>.jpg beside the input.",
        ),
    ] = None,
    camera: CameraOption = None,
    cfa: CFAOption = None,
    frame: FrameOption = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Merge the inputs, or one file's frames, as a burst.")
    ] = False,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="N|FILE|sharpest", help="Whose view a merged burst has. Default: the first's."
        ),
    ] = None,
    settings: SetOption = None,
    suffix: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="SUFFIX",
            help="For default names: jpg, png, tif, avif, jxl, npy, dng.",
        ),
    ] = None,
    bits: Annotated[
        int | None, typer.Option(help="8 or 16; 10 or 12 for AVIF; 32 for floats.")
    ] = None,
    space: Annotated[
        Space | None, typer.Option(case_sensitive=False, help="Default: srgb.")
    ] = None,
    quality: Annotated[int, typer.Option(min=1, max=100, help="Of a JPEG, AVIF or JPEG XL.")] = 95,
    gps: Annotated[bool, typer.Option("--gps", help="Keep the position in the EXIF.")] = False,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")
    ] = None,
    roi: Annotated[
        str | None, typer.Option(metavar="LEFT,TOP,WIDTH,HEIGHT", help="Compute only this part.")
    ] = None,
    dump: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep each stage's output, statistics and time."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STAGE.PARAM=A,B,C",
            help="Write a contact sheet of these values. Give one or two.",
        ),
    ] = None,
    save_pipeline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the pipeline with every value that it used."),
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:N or torch-cpu.")] = "cpu",
    jobs: JobsOption = None,
    resume: ResumeOption = False,
    overwrite: OverwriteOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Develop raw files through a pipeline."""
    from isp.batch.developing import develop_files
    from isp.cli.batch import conclude, terminal_batch

    overrides = parse_overrides(settings)
    if space and space not in (Space.SRGB, Space.LINEAR):
        overrides["ccm.space"] = space.value
    encoding = {"bits": bits, "quality": quality, "gps": gps, "linear": space is Space.LINEAR}
    outcomes = develop_files(
        pipeline,
        inputs,
        output,
        overrides=overrides,
        until=until,
        camera=camera,
        cfa=cfa,
        frame=frame,
        merge=merge,
        reference=reference,
        suffix=suffix,
        encoding=encoding,
        roi=parse_box(roi) if roi else None,
        dump=dump,
        sweeps=_sweeps(sweep or []),
        save_pipeline=save_pipeline,
        device=device,
        batch=terminal_batch(jobs, scheduler, resume, overwrite, show=_show),
    )
    conclude(outcomes)


def _show(item: Item, report: Report) -> None:
    for notice in report.notices:
        note(notice, item.source)
    print(f"{item.source} -> {item.output} {report.summary}")


def _sweeps(texts: list[str]) -> dict[str, list[Any]]:
    # The values are a YAML list without its brackets.
    sweeps = parse_overrides([text.replace("=", "=[", 1) + "]" * ("=" in text) for text in texts])
    if len(sweeps) > 2 or not all(sweeps.values()):
        raise SettingsError("--sweep takes one or two parameters, each with its values")
    return sweeps
