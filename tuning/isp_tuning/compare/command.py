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
            help="direct, remosaic, classical, learned, binned, a method, a model, an ONNX file, "
            "module:function or a pipeline file, then any stage.param=value. 'LABEL: ' may come "
            "first. Repeatable. Default: direct and remosaic.",
        ),
    ] = None,
    noise: Annotated[
        float, typer.Option(min=0, max=0.1, help="The shot noise of raws made from pictures.")
    ] = 1e-3,
    pipeline: Annotated[str | None, typer.Option(help="The stages that all sides share.")] = None,
    camera: CameraOption = None,
    settings: SetOption = None,
    resample: Annotated[
        str | None,
        typer.Option(
            metavar="SPEC",
            help="Bin a Bayer raw and sample it again in this CFA, or none. "
            "Default: quad, if a side remosaics or bins.",
        ),
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Add a plug-in measure, or module:function. Repeatable."),
    ] = None,
    agreement: Annotated[
        bool,
        typer.Option(
            "--agreement", help="Count how often each measure with no truth agrees with PSNR."
        ),
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of the noise and the withheld samples.")] = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Compare remosaicking with direct demosaicking, or any other routes, and write a report."""
    from isp.cli.batch import conclude, terminal_batch
    from isp.errors import printable
    from isp_tuning import tables
    from isp_tuning.compare import summary
    from isp_tuning.compare.comparison import compare_sides
    from isp_tuning.metrics.catalogue import ON_CHARTS

    comparison = compare_sides(
        sources,
        output,
        sides=side,
        cfa=cfa,
        noise=noise,
        pipeline=pipeline,
        overrides=parse_overrides(settings),
        camera=camera,
        resample=resample,
        measures=measure or (),
        agreement=agreement,
        seed=seed,
        batch=terminal_batch(overwrite=overwrite),
    )
    results, measures = comparison.results, comparison.measures
    # With the verdict, so that no redirection parts them.
    notes = [f"Note: {notice}" for notice in results["notices"]]
    print(*map(printable, [*results["verdict"], *notes, *results["conditions"], ""]), sep="\n")
    tables.show("On the inputs", *summary.table(results["sides"], measures))
    tables.show("On simulated charts, not the inputs", *summary.table(results["sides"], ON_CHARTS))
    if counts := results["agreement"]:
        rows = [[measures[k].label, "{agreed} of {trials}".format(**n)] for k, n in counts.items()]
        tables.show("Pairs of sides ranked as PSNR ranks them", ["measure", "pairs"], rows)
    print(f"wrote {output / 'report.html'}, results.json and results.csv")
    conclude(comparison.outcomes)
