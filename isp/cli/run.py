"""`isp run`."""

import sys
from enum import StrEnum
from pathlib import Path
from time import perf_counter
from typing import Annotated

import typer

import isp
from isp.cli.destinations import destinations
from isp.cli.main import complain
from isp.cli.options import CameraOption, CFAOption, SetOption, parse_settings
from isp.errors import IspError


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
) -> None:
    """Develop raw files through a pipeline."""
    from isp.io.writing import depth_for

    overrides = parse_settings(settings)
    if space is Space.DISPLAY_P3:
        overrides["ccm.space"] = space.value
    chain = isp.Pipeline.load(pipeline, overrides)
    sensor = isp.Camera.load(camera) if camera else None
    default = suffix or ("dng" if chain.gives_raw else "jpg")
    outputs = destinations(inputs, output, f"_{chain.name}.{default.lstrip('.')}")
    depth_for(outputs[0], bits)
    failed = 0
    for source, target in zip(inputs, outputs):
        start, named = perf_counter(), ""
        try:
            frame = isp.read(source, sensor, cfa)
            named = f"{source}: "
            plan = chain.plan(frame)
            isp.write(
                plan, target, bits=bits, quality=quality, gps=gps, linear=space is Space.LINEAR
            )
        except IspError as error:
            complain(IspError(f"{named}{error}"))
            failed += 1
            continue
        record, (height, width) = plan.record, plan.meta.shape
        for notice in record.notices:
            print(f"{source}: note: {notice}", file=sys.stderr)
        how = "".join(f"; {text}" for stage in record.stages if (text := stage.summary(frame.meta)))
        print(f"{source} -> {target} ({width}x{height}, {perf_counter() - start:.2f} s)")
        print(f"  CFA {record.cfa}{how}")
        del frame, plan
    if failed:
        if len(inputs) > 1:
            complain(IspError(f"{failed} of {len(inputs)} files failed"))
        raise typer.Exit(1)
