"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from isp.errors import SettingsError

CameraOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A camera file: a dump's layout, or values to replace tags."),
]
CFAOption = Annotated[
    str | None,
    typer.Option(
        metavar="SPEC", help="bayer, quad, nona, qxq, xtrans, mono, quad:GRBG, or rows: RG/GB."
    ),
]
FrameOption = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="Which frame of a file that holds several, from 0."),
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
OverwriteOption = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace any file but an input, even one that is not isp's."),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]


def parse_box(text: str) -> tuple[int, int, int, int]:
    """Return the four numbers of `--roi`."""
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise SettingsError(f"--roi {text}: give left,top,width,height in whole pixels") from None
    return left, top, width, height
