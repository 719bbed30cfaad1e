"""`isp eval`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from isp.cli.options import (
    CameraOption,
    JobsOption,
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    SetOption,
)
from isp.config.overrides import parse_overrides
from isp.errors import SettingsError


class Protocol(StrEnum):
    SRGB = "srgb"
    RAW = "raw"
    NOISY = "noisy"
    SENSOR = "sensor"


class Table(StrEnum):
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


def evaluate(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="FOLDER...",
            help="Sets of pictures, or with --truth of raws or results: folders or wildcards.",
        ),
    ],
    protocol: Annotated[
        list[Protocol] | None, typer.Option(help="Repeatable. Default: srgb.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="A method, a model, an ONNX file or module:function, then any parameter=value. "
            "'LABEL: ' may come first. Repeatable. Default: unified, remosaic, lmmse."
        ),
    ] = None,
    cfa: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="Repeatable. Default: the four blocks. With --truth: the raws' own CFA.",
        ),
    ] = None,
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Score against the files of the same stems here."),
    ] = None,
    pipeline: Annotated[
        str | None, typer.Option(help="With --truth: what develops the raws. Default: linear.")
    ] = None,
    camera: CameraOption = None,
    settings: SetOption = None,
    identification: Annotated[bool, typer.Option(help="Add the confusion matrices.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    table: Annotated[
        Table | None, typer.Option(case_sensitive=False, help="Print the scores in this form.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Keep each picture's figures here."),
    ] = None,
    jobs: JobsOption = None,
    resume: ResumeOption = False,
    overwrite: OverwriteOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Score demosaic methods on folders of pictures, or on raws that have a truth."""
    from importlib.metadata import version

    from isp.cli.batch import conclude, terminal_batch
    from isp_tuning.evaluate import layout
    from isp_tuning.evaluate.evaluation import evaluate_pairs, evaluate_sets

    if as_json and table:
        raise SettingsError("give --json or --table, not both")
    batch = terminal_batch(jobs, scheduler, resume, overwrite)
    if truth:
        if protocol or len(cfa or []) > 1:
            raise SettingsError("with --truth the raws are given: no --protocol, and one --cfa")
        evaluation = evaluate_pairs(
            folders,
            truth,
            output,
            methods=method,
            pipeline=pipeline,
            overrides=parse_overrides(settings),
            camera=camera,
            cfa=cfa[0] if cfa else None,
            batch=batch,
        )
    else:
        if pipeline or camera or settings:
            raise SettingsError(
                "--pipeline, --camera and --set need --truth. A method's parameters follow its "
                'name, as in --method "mine.onnx packed=true"'
            )
        evaluation = evaluate_sets(
            folders,
            output,
            protocols=list(map(str, protocol or [])),
            methods=method,
            cfas=cfa,
            identification=identification and not table,
            batch=batch,
        )
    if as_json:
        parts = {key: getattr(evaluation, key) for key in ("quality", "identification", "pictures")}
        print(json.dumps(parts | {"version": version("isp")}, indent=2))
    elif evaluation.quality and table:
        print(layout.as_text(evaluation.quality, table).replace("\r\n", "\n"), end="")
    elif evaluation.quality:
        layout.show(evaluation.quality, evaluation.identification)
    conclude(evaluation.outcomes)
