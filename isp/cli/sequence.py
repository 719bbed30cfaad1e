"""`isp sequence`."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from isp.cli.console import note
from isp.cli.options import (
    CameraOption,
    CFAOption,
    JobsOption,
    OverwriteOption,
    ResumeOption,
    SetOption,
)
from isp.config.overrides import parse_overrides
from isp.errors import SettingsError


class Matrix(StrEnum):
    BT709 = "bt709"
    BT601 = "bt601"


def sequence(
    pipeline: Annotated[str, typer.Argument(help="A YAML file, or a shipped pipeline's name.")],
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Files of one frame or many, folders or wildcards."
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE|DIR",
            help="A .y4m or .nv12 file, a pattern such as out/%04d.png, or a folder for JPEGs.",
        ),
    ],
    lock: Annotated[
        bool, typer.Option("--lock", help="One exposure, white balance and tone for all frames.")
    ] = False,
    smooth: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="Else, how slowly they follow the scene."),
    ] = 0.5,
    fps: Annotated[str, typer.Option(metavar="RATE", help="As in 25 or 30000/1001.")] = "30",
    frames: Annotated[
        str, typer.Option(metavar="START:STOP[:STEP]", help="A part, as Python slices it.")
    ] = ":",
    camera: CameraOption = None,
    cfa: CFAOption = None,
    settings: SetOption = None,
    bits: Annotated[int | None, typer.Option(help="Of numbered pictures.")] = None,
    quality: Annotated[int, typer.Option(min=1, max=100, help="Of lossy pictures.")] = 95,
    matrix: Annotated[
        Matrix, typer.Option(case_sensitive=False, help="Of a video's YCbCr.")
    ] = Matrix.BT709,
    full_range: Annotated[
        bool, typer.Option("--full-range", help="A video's codes span 0 to 255, not 16 to 235.")
    ] = False,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:N or torch-cpu.")] = "cpu",
    jobs: JobsOption = None,
    resume: ResumeOption = False,
    overwrite: OverwriteOption = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result, with each frame's values.")
    ] = False,
) -> None:
    """Develop the frames of a recording without flicker, to pictures or video."""
    from isp.batch.sequences import develop_sequence
    from isp.cli.batch import terminal_batch

    result = develop_sequence(
        pipeline,
        inputs,
        output,
        lock=lock,
        smooth=smooth,
        fps=fps,
        frames=_slice(frames),
        overrides=parse_overrides(settings),
        camera=camera,
        cfa=cfa,
        encoding={"bits": bits, "quality": quality},
        matrix="bt601" if matrix is Matrix.BT601 else "bt709",
        full_range=full_range,
        device=device,
        batch=terminal_batch(jobs, None, resume, overwrite),
    )
    for notice in result.notices:
        note(notice)
    if as_json:
        print(json.dumps(asdict(result), default=str))
    elif not result.errors:
        print(f"{len(result.values)} frames of {result.width}x{result.height} -> {output}")
    if result.errors:
        raise typer.Exit(1)


def _slice(text: str) -> slice:
    try:
        start, stop, *step = (int(part) if part.strip() else None for part in text.split(":"))
        if len(step) < 2 and all(each is None or each > 0 for each in step):
            return slice(start, stop, *step)
    except ValueError:
        pass
    raise SettingsError(f"--frames {text}: give START:STOP or START:STOP:STEP, as in 10:50")
