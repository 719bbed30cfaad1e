"""`isp eval`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from isp.cli.options import JobsOption, OverwriteOption, ResumeOption, SchedulerOption


class Protocol(StrEnum):
    SRGB = "srgb"
    RAW = "raw"
    NOISY = "noisy"
    SENSOR = "sensor"


def evaluate(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER...", help="Sets of pictures: folders or wildcards."),
    ],
    protocol: Annotated[
        list[Protocol] | None, typer.Option(help="Repeatable. Default: srgb.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(help="A method or a model. Repeatable. Default: unified, remosaic, lmmse."),
    ] = None,
    cfa: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="Repeatable. Default: the four blocks.")
    ] = None,
    identification: Annotated[bool, typer.Option(help="Add the confusion matrices.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Keep each picture's figures here."),
    ] = None,
    jobs: JobsOption = None,
    resume: ResumeOption = False,
    overwrite: OverwriteOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Score demosaic methods, and CFA identification, on folders of pictures."""
    from isp.cli.batch import conclude, terminal_batch
    from isp_tuning.evaluate.evaluation import evaluate_sets

    evaluation = evaluate_sets(
        folders,
        output,
        protocols=list(map(str, protocol or [])),
        methods=method,
        cfas=cfa,
        identification=identification,
        batch=terminal_batch(jobs, scheduler, resume, overwrite),
    )
    results, counts = evaluation.quality, evaluation.identification
    if as_json:
        print(json.dumps({"quality": results, "identification": counts}, indent=2))
    elif results:
        _show(results, counts)
    conclude(evaluation.outcomes)


def _show(results: list[Any], counts: dict[str, Any]) -> None:
    from isp_tuning import tables
    from isp_tuning.evaluate.identification import ANSWERS

    lines = [
        [row["set"], row["protocol"], row["method"], str(row["pictures"])]
        + ["{psnr:.2f} / {ssim:.4f}".format(**cell) for cell in row["scores"].values()]
        for row in results
    ]
    cfas = list(results[0]["scores"])
    tables.show("PSNR in dB / SSIM", ["set", "protocol", "method", "pictures", *cfas], lines)
    for name, matrix in counts.items():
        lines = [[true, *(str(row[answer]) for answer in ANSWERS)] for true, row in matrix.items()]
        tables.show(f"Identification by {name}", ["true CFA", *ANSWERS], lines)
