"""`isp eval`."""

import json
from enum import StrEnum
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer


class Protocol(StrEnum):
    SRGB = "srgb"
    RAW = "raw"
    NOISY = "noisy"
    SENSOR = "sensor"


def evaluate(
    folders: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="Sets of pictures.")],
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
) -> None:
    """Score demosaic methods, and CFA identification, on folders of pictures."""
    import numpy as np

    from isp.cfa import BLOCKS, CFA
    from isp_tuning import metrics, tables
    from isp_tuning.evaluate.identification import ANSWERS, confusion
    from isp_tuning.evaluate.protocols import score
    from isp_tuning.picture_files import find_files, read_picture

    cfas = {spec: CFA.parse(spec) for spec in cfa or BLOCKS}
    rows = list(product(protocol or [Protocol.SRGB], method or ["unified", "remosaic", "lmmse"]))
    sets = {folder: find_files([folder]) for folder in folders}
    results: list[dict[str, Any]] = []
    for folder, paths in sets.items():
        scores = []
        for seed, path in enumerate(tables.progress(paths)):
            picture = metrics.large_enough(path, read_picture(path))
            scores.append([[score(picture, p, c, m, seed) for c in cfas.values()] for p, m in rows])
        for (each, name), means in zip(rows, np.mean(scores, 0).tolist()):
            cells = {spec: {"psnr": psnr, "ssim": ssim} for spec, (psnr, ssim) in zip(cfas, means)}
            results.append(
                {"set": folder.resolve().name, "protocol": each, "method": name, "scores": cells}
            )
    pictures = (read_picture(path) for paths in sets.values() for path in paths)
    counts = confusion(pictures, list(cfas.values())) if identification else {}
    if as_json:
        print(json.dumps({"quality": results, "identification": counts}, indent=2))
        return
    lines = [
        [
            r["set"],
            r["protocol"],
            r["method"],
            *("{psnr:.2f} / {ssim:.4f}".format(**c) for c in r["scores"].values()),
        ]
        for r in results
    ]
    tables.show("PSNR in dB / SSIM", ["set", "protocol", "method", *cfas], lines)
    for name, matrix in counts.items():
        lines = [[true, *(str(row[answer]) for answer in ANSWERS)] for true, row in matrix.items()]
        tables.show(f"Identification by {name}", ["true CFA", *ANSWERS], lines)
