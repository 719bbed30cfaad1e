"""`isp probe`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from isp.cli.console import note
from isp.cli.options import OverwriteOption

COLUMNS = "width height stride offset trailer packing bits align cfa black_level cost"


def probe(
    source: Annotated[Path, typer.Argument(metavar="DUMP", help="A headerless dump.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write this camera file.")
    ] = None,
    pick: Annotated[
        int, typer.Option(min=1, metavar="N", help="The candidate for the camera file.")
    ] = 1,
    thumbnails: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: NAME_probe.png, in the current folder."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Find a dump's layout, CFA and black level from its bytes."""
    from isp.batch.naming import plot_path
    from isp_tuning.probe import probing, saving

    found = probing.probe(source)
    sheet = thumbnails or plot_path([source], "_probe.png", overwrite)
    facts: dict[str, Any] = found.facts() | {"thumbnails": str(sheet)}
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        from isp_tuning import tables

        rows = [
            [
                str(number),
                *("?" if each[key] is None else str(each[key]) for key in COLUMNS.split()),
            ]
            for number, each in enumerate(facts["candidates"], 1)
        ]
        tables.show(f"{source}, best first", ["", *COLUMNS.split()], rows)
        for text in found.notes:
            note(text, source)
    if not found.supported:  # the camera file is then refused, and the thumbnails show why
        saving.save(found, sheet, overwrite=overwrite)
    if found.supported or output:
        saving.save(found, sheet, output, pick, overwrite)
    if not as_json:
        print(*filter(None, [sheet, output]), sep="\n")
