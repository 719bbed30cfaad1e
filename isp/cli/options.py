"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CameraOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A camera file: a dump's layout, or values to replace tags."),
]
CFAOption = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="bayer, quad, nona, qxq, xtrans, quad:GRBG, or rows: RG/GB."),
]
