"""`isp compare`."""

from pathlib import Path
from typing import Annotated

import typer

from isp.cli.options import CameraOption, CFAOption, OverwriteOption, SetOption
from isp.config.overrides import parse_overrides


def compare(
    sources: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Pictures or raws, or folders of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    cfa: CFAOption = None,
    side: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="direct, remosaic, classical, learned, binned, a method, a model, "
            "a pipeline file, or stage.param=value. Repeatable. Default: direct and remosaic.",
        ),
    ] = None,
    noise: Annotated[
        float, typer.Option(min=0, max=0.1, help="The shot noise of raws made from pictures.")
    ] = 1e-3,
    pipeline: Annotated[str | None, typer.Option(help="The stages that all sides share.")] = None,
    camera: CameraOption = None,
    settings: SetOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Compare remosaicking with direct demosaicking, or any other routes, and write a report."""
    from isp.cli.batch import conclude, terminal_batch
    from isp_tuning import tables
    from isp_tuning.compare import summary
    from isp_tuning.compare.comparison import compare_sides

    comparison = compare_sides(
        sources,
        output,
        sides=side,
        cfa=cfa,
        noise=noise,
        pipeline=pipeline,
        overrides=parse_overrides(settings),
        camera=camera,
        batch=terminal_batch(overwrite=overwrite),
    )
    results = comparison.results
    tables.show("\n".join(results["verdict"]), *summary.table(results["sides"]))
    print(f"wrote {output / 'report.html'}, results.json and results.csv")
    conclude(comparison.outcomes)
