"""`isp run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import isp
from isp.cli.destinations import destinations, spare
from isp.cli.main import complain
from isp.cli.options import CameraOption, CFAOption, SetOption, parse_settings
from isp.errors import IspError, SettingsError


class Space(StrEnum):
    SRGB = "srgb"
    DISPLAY_P3 = "display-p3"
    LINEAR = "linear"


def run(
    pipeline: Annotated[
        str, typer.Argument(help="A YAML file, or full, classical, fast, linear, binned, remosaic.")
    ],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Raw files.")],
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
) -> None:
    """Develop raw files through a pipeline."""
    from isp.cli.task import Task

    overrides = parse_settings(settings)
    if space is Space.DISPLAY_P3:
        overrides["ccm.space"] = space.value
    chain = isp.Pipeline.load(pipeline, overrides)
    chain = chain.until(until) if until else chain
    if len(inputs) > 1 and (dump or save_pipeline):
        raise SettingsError("--dump and --save-pipeline take one input at a time")
    encoding = {"bits": bits, "quality": quality, "gps": gps, "linear": space is Space.LINEAR}
    task = Task(
        chain,
        isp.Camera.of(camera),
        cfa,
        encoding,
        _box(roi),
        dump,
        _sweeps(sweep or []),
        save_pipeline,
    )
    label = "_".join(filter(None, [chain.name, until, "sweep" if sweep else None]))
    default = suffix or ("png" if sweep else "dng" if chain.gives_raw else "jpg")
    outputs = destinations(inputs, output, f"_{label}.{default.lstrip('.')}")
    task.check(outputs[0])
    if save_pipeline:
        spare([*inputs, Path(pipeline), *filter(None, [camera])], [save_pipeline])
    failed = 0
    for source, target in zip(inputs, outputs):
        try:
            task.develop(source, target)
        except IspError as error:
            complain(error, source)
            failed += 1
    if failed:
        if len(inputs) > 1:
            complain(IspError(f"{failed} of {len(inputs)} files failed"))
        raise typer.Exit(1)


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
