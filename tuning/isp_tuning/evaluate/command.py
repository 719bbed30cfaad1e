"""`isp eval`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from isp.batch.destinations import destinations, protect_inputs
from isp.cli.options import JobsOption, ResumeOption, SchedulerOption
from isp.errors import SettingsError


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
    scheduler: SchedulerOption = None,
) -> None:
    """Score demosaic methods, and CFA identification, on folders of pictures."""
    from isp.batch.item import Item
    from isp.cli.batch import Batch
    from isp.grid.cfa import BLOCKS, CFA
    from isp_tuning.evaluate.protocols import checked_method
    from isp_tuning.evaluate.scoring import Scoring, confusion
    from isp_tuning.pictures.files import find_pictures

    if resume and not output:
        raise SettingsError("--resume needs -o DIR, where each picture's figures are kept")
    cfas = list({spec: CFA.parse(spec) for spec in cfa or BLOCKS})
    methods, protocols = method or ["unified", "remosaic", "lmmse"], protocol or [Protocol.SRGB]
    scoring = Scoring(
        list(map(str, protocols)), list(map(checked_method, methods)), cfas, identification
    )
    sets = {folder: find_pictures([folder]) for folder in folders}
    subfolders = {
        path: Path(path.absolute().parent.name) for paths in sets.values() for path in paths
    }
    targets = dict(
        zip(subfolders, destinations(subfolders, f"{output}/", ".scores.json") if output else [])
    )
    protect_inputs(subfolders, targets.values())
    items = {
        folder: [Item(path, (targets[path],) if output else (), n) for n, path in enumerate(paths)]
        for folder, paths in sets.items()
    }
    every, batch = [item for own in items.values() for item in own], Batch(jobs, scheduler)
    finished = (i for i in every if resume and i.finished(*map(Path, methods)))
    figures = {item: kept for item in finished if (kept := scoring.kept(item))}
    figures |= batch.run(scoring, [item for item in every if item not in figures])
    results = []
    for folder, own in items.items():
        if pictures := [figures[item] for item in own if item in figures]:
            results += scoring.means(folder.resolve().name, pictures, methods)
    counts = confusion([figures[item] for item in every if item in figures])
    if as_json:
        print(json.dumps({"quality": results, "identification": counts}, indent=2))
    elif results:
        _show(results, counts, cfas)
    batch.conclude()


def _show(results: list[Any], counts: dict[str, Any], cfas: list[str]) -> None:
    from isp_tuning import tables
    from isp_tuning.evaluate.identification import ANSWERS

    lines = [
        [row["set"], row["protocol"], row["method"], str(row["pictures"])]
        + ["{psnr:.2f} / {ssim:.4f}".format(**cell) for cell in row["scores"].values()]
        for row in results
    ]
    tables.show("PSNR in dB / SSIM", ["set", "protocol", "method", "pictures", *cfas], lines)
    for name, matrix in counts.items():
        lines = [[true, *(str(row[answer]) for answer in ANSWERS)] for true, row in matrix.items()]
        tables.show(f"Identification by {name}", ["true CFA", *ANSWERS], lines)
