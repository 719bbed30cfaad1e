"""`isp run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import isp
from isp.atomic import real
from isp.batch.destinations import destinations, protect_inputs
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, find_files
from isp.cli.console import note
from isp.cli.options import (
    CameraOption,
    CFAOption,
    JobsOption,
    ResumeOption,
    SchedulerOption,
    SetOption,
    parse_settings,
)
from isp.errors import SettingsError


class Space(StrEnum):
    SRGB = "srgb"
    DISPLAY_P3 = "display-p3"
    LINEAR = "linear"


def run(
    pipeline: Annotated[
        str, typer.Argument(help="A YAML file, or full, classical, fast, linear, binned, remosaic.")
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
    settings: SetOption = None,
    suffix: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="SUFFIX", help="For default names: jpg, png, tif, npy, dng."
        ),
    ] = None,
    bits: Annotated[int | None, typer.Option(help="8, 16, or 32 for a float TIFF.")] = None,
    space: Annotated[
        Space | None, typer.Option(case_sensitive=False, help="Default: srgb.")
    ] = None,
    quality: Annotated[int, typer.Option(min=1, max=100, help="Of a JPEG.")] = 95,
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
    scheduler: SchedulerOption = None,
) -> None:
    """Develop raw files through a pipeline."""
    from isp.batch.item import Item
    from isp.batch.task import Task
    from isp.cli.batch import Batch

    overrides = parse_settings(settings)
    if space is Space.DISPLAY_P3:
        overrides["ccm.space"] = space.value
    chain = isp.Pipeline.load(pipeline, overrides)
    chain = chain.until(until) if until else chain
    encoding = {"bits": bits, "quality": quality, "gps": gps, "linear": space is Space.LINEAR}
    label = "_".join(filter(None, [chain.name, until, "sweep" if sweep else None]))
    default = suffix or ("png" if sweep else "dng" if chain.gives_raw else "jpg")
    files = _files(inputs, output, f"_{label}.{default.lstrip('.')}", resume)
    if len(files) > 1 and (dump or save_pipeline):
        raise SettingsError("--dump and --save-pipeline take one input at a time")
    protect_inputs(
        [*files, Path(pipeline), camera], [*files.values(), *filter(None, [save_pipeline])]
    )
    task = Task(
        chain,
        isp.Camera.of(camera),
        cfa,
        encoding,
        _box(roi),
        dump,
        _sweeps(sweep or []),
        save_pipeline,
        device,
    )
    stamp = task.stamp
    items = [Item(source, (target,), stamp=stamp) for source, target in files.items()]
    task.check(items[0], here=not scheduler)
    batch = Batch(jobs, scheduler)
    if resume:
        items = batch.unfinished(items, Path(pipeline), camera, *task.named_files)
    for item, report in batch.run(task.portable() if scheduler else task, items):
        for notice in report.notices:
            note(notice, item.source)
        print(f"{item.source} -> {item.outputs[0]} {report.summary}")
    batch.conclude()


def _files(places: list[Path], output: str | None, ending: str, resume: bool) -> dict[Path, Path]:
    """Each input with its output."""
    found = find_files(places, RAW_SUFFIXES, PLAIN_SUFFIXES)
    if resume:  # a folder may by now hold earlier results
        results = {real(path) for path in destinations(found, output, ending)}
        found = {p: sub for p, sub in found.items() if real(p) not in results} or found
    return dict(zip(found, destinations(found, output, ending)))


def _box(text: str | None) -> tuple[int, int, int, int] | None:
    if text is None:
        return None
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise SettingsError(f"--roi {text}: give left,top,width,height in whole pixels") from None
    return left, top, width, height


def _sweeps(texts: list[str]) -> dict[str, list[Any]]:
    # The values are a YAML list without its brackets.
    sweeps = parse_settings([text.replace("=", "=[", 1) + "]" * ("=" in text) for text in texts])
    if len(sweeps) > 2 or not all(sweeps.values()):
        raise SettingsError("--sweep takes one or two parameters, each with its values")
    return sweeps
