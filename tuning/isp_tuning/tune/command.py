"""`isp tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from isp.cli.options import CameraOption, CFAOption, FrameOption, OverwriteOption, SetOption
from isp.config.overrides import parse_overrides
from isp.errors import require_extra


def tune(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="A raw.")],
    pipeline: Annotated[
        str, typer.Option(help="A YAML file, or a shipped pipeline's name.")
    ] = "full",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Where the page saves. Default: your pipeline's file, or <stem>_tuned.yaml.",
        ),
    ] = None,
    camera: CameraOption = None,
    cfa: CFAOption = None,
    frame: FrameOption = None,
    settings: SetOption = None,
    allow: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A LUT or weights that the page may choose. Repeatable."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    overwrite: OverwriteOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the address as JSON.")] = False,
) -> None:
    """Tune a pipeline on a raw, in a page on this machine."""
    require_extra("isp tune", "tune", "starlette", "uvicorn")
    from isp_tuning.tune.server import Server
    from isp_tuning.tune.workbench import Workbench

    bench = Workbench(
        source,
        pipeline,
        output=output,
        overrides=parse_overrides(settings),
        camera=camera,
        cfa=cfa,
        frame=frame,
        allow=allow or (),
        overwrite=overwrite,
    )
    server = Server(bench, port)
    if as_json:
        print(json.dumps({"url": server.url, "output": str(bench.file.output)}), flush=True)
    else:
        print(f"Open {server.url}\nIt saves to {bench.file.output}. Ctrl-C ends it.", flush=True)
    server.run()
