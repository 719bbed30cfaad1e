"""`isp compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import isp
from isp.batch.destinations import protect_inputs
from isp.batch.finding import RAW_SUFFIXES, find_files
from isp.cli.console import complain
from isp.cli.options import CameraOption, CFAOption, SetOption, parse_settings
from isp.errors import SettingsError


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
) -> None:
    """Compare remosaicking with direct demosaicking, or any other routes, and write a report."""
    from isp.atomic import write_whole
    from isp_tuning import tables
    from isp_tuning.compare import report, summary
    from isp_tuning.compare.bench import Bench, common_pipeline
    from isp_tuning.compare.inputs import Inputs
    from isp_tuning.compare.sides import DEFAULT, Side
    from isp_tuning.pictures.files import SUFFIXES as PICTURE_SUFFIXES

    specs = list(dict.fromkeys(side or DEFAULT))
    if len(specs) < 2:
        raise SettingsError("give two or more different --side options, or none")
    paths = list(find_files(sources, PICTURE_SUFFIXES | RAW_SUFFIXES))
    protect_inputs(
        [*paths, camera], [output / name for name in ("results.json", "results.csv", "report.html")]
    )
    inputs = Inputs(paths, cfa, isp.Camera.load(camera) if camera else None, noise)
    real = inputs.is_raw(paths[0])
    common = isp.Pipeline.load(pipeline) if pipeline else common_pipeline(real)
    common = common.but(parse_settings(settings))
    bench = Bench(inputs, common, [Side.parse(spec, common) for spec in specs], real)
    results = bench.run()
    write_whole(output / "results.json", json.dumps(results, indent=2))
    write_whole(output / "results.csv", tables.as_csv(results["pictures"]))
    write_whole(output / "report.html", report.render(bench, results))
    tables.show("\n".join(results["verdict"]), *summary.table(results["sides"]))
    print(f"wrote {output / 'report.html'}, results.json and results.csv")
    for error in bench.failures:
        complain(str(error))
    if bench.failures:
        raise typer.Exit(1)
