"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from isp.errors import SettingsError

CameraOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A camera file: a dump's layout, or values to replace tags."),
]
CFAOption = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="bayer, quad, nona, qxq, xtrans, quad:GRBG, or rows: RG/GB."),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="STAGE.PARAM=VALUE", help="Change a parameter. Repeatable."),
]
JobsOption = Annotated[
    int | None, typer.Option(min=1, help="Files at a time. Default: one a core, up to 4.")
]
ResumeOption = Annotated[
    bool, typer.Option("--resume", help="Skip the files that an earlier run finished.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]


def parse_settings(texts: list[str] | None) -> dict[str, Any]:
    """`stage.parameter=value`, where the value is YAML."""
    from isp.config.documents import parse

    settings = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise SettingsError(f"--set {text}: write it as stage.parameter=value")
        settings[key.strip()] = parse(value, f"--set {key}")
    return settings
