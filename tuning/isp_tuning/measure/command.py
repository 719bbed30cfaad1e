"""`isp measure`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isp.cli.console import note
from isp.cli.options import CameraOption, CFAOption, OverwriteOption, SetOption, parse_box
from isp.config.overrides import parse_overrides
from isp.errors import SettingsError, printable

if TYPE_CHECKING:
    from isp.engine.pipeline import Pipeline
    from isp.grid.region import Box
    from isp_tuning.measure.limits import Verdict
    from isp_tuning.measure.result import Measurement
    from isp_tuning.measure.subject import Subject


class Kind(StrEnum):
    SHARPNESS = "sharpness"
    NOISE = "noise"
    COLOUR = "colour"
    FLATNESS = "flatness"


def measure(
    kind: Annotated[Kind, typer.Argument(case_sensitive=False)],
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="A raw or a finished picture. noise takes several."),
    ],
    pipeline: Annotated[
        str | None,
        typer.Option(
            help="For a raw. Default: linear, but the bare mosaic for noise and flatness."
        ),
    ] = None,
    camera: CameraOption = None,
    cfa: CFAOption = None,
    settings: SetOption = None,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Measure after this stage.")
    ] = None,
    roi: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LEFT,TOP,WIDTH,HEIGHT", help="Only this part. sharpness: one for each edge."
        ),
    ] = None,
    corners: Annotated[
        str | None, typer.Option(metavar="X,Y,...", help="colour: the four corners of the patches.")
    ] = None,
    chart: Annotated[str, typer.Option(help="colour: the chart's edition, 2014 or 2005.")] = "2014",
    linear: Annotated[
        bool, typer.Option("--linear", help="A picture with no profile is linear, not sRGB.")
    ] = False,
    limits: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail unless these limits hold.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: <stem>_<kind>.png, here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure the sharpness, noise, colour or flatness of a raw or a picture."""
    from isp.batch.inputs import existing_files, named_files
    from isp.batch.naming import plot_path
    from isp.batch.outputs import Outputs
    from isp_tuning.measure import subject
    from isp_tuning.measure.limits import check
    from isp_tuning.pictures import plot_files

    sources, boxes = plot_files.find_captures(sources), [parse_box(text) for text in roi or ()]
    if len(sources) > 1 and kind is not Kind.NOISE:
        raise SettingsError(f"{kind} takes one file, not {len(sources)}")
    if len(boxes) > 1 and kind is not Kind.SHARPNESS:
        raise SettingsError(f"{kind} takes one --roi")
    if corners and (boxes or kind is not Kind.COLOUR):
        raise SettingsError("--corners is for colour, in place of --roi")
    stages = None
    if pipeline or camera or cfa or settings or until or not all(map(subject.is_picture, sources)):
        stages = _pipeline(kind, pipeline, parse_overrides(settings), until)
    plot = plot or plot_path(sources, f"_{kind}.png", overwrite)
    plot_files.check_suffix(plot)
    inputs = existing_files(camera, limits, pipeline) + (named_files(stages) if stages else [])
    with Outputs({plot: plot_files.MEASUREMENT}, sources, inputs).writing(overwrite):
        part = boxes[0] if boxes and kind is not Kind.SHARPNESS else None
        subjects = subject.load(sources, stages, camera, cfa, roi=part, linear=linear)
        result = _measure(kind, subjects, boxes, corners, chart)
        verdicts = check(result, limits) if limits else []
        plot_files.save(result.plot(), plot)
    for each in result.notes:
        note(each)
    names, through = list(map(str, sources)), stages and stages.name
    if as_json:
        facts = {"kind": kind, "files": names, "pipeline": through, "plot": str(plot)}
        print(json.dumps(facts | _as_data(result, verdicts)))
    else:
        _show(result, verdicts, ", ".join(names) + (f" ({through})" if through else ""))
        print(printable(f"wrote {plot}"))
    if not all(verdict.passed for verdict in verdicts):
        raise typer.Exit(1)


def _pipeline(
    kind: Kind, name: str | None, overrides: dict[str, Any], until: str | None
) -> Pipeline:
    from isp.engine.pipeline import Pipeline
    from isp_tuning.measure.subject import SENSOR_STAGES

    of_sensor = all(key.startswith(SENSOR_STAGES) for key in overrides)
    if kind in (Kind.NOISE, Kind.FLATNESS) and of_sensor and not (name or until):
        return Pipeline(SENSOR_STAGES, "the bare mosaic").but(overrides)
    stages = Pipeline.load(name or "linear", overrides)
    return stages.until(until) if until else stages


def _measure(
    kind: Kind, subjects: list[Subject], boxes: list[Box], corners: str | None, edition: str
) -> Measurement:
    """Only the one module is imported, since each takes a while."""
    match kind:
        case Kind.SHARPNESS:
            from isp_tuning.measure import sharpness

            return sharpness.measure(subjects[0], boxes)
        case Kind.NOISE:
            from isp_tuning.measure import noise

            return noise.measure(subjects)
        case Kind.COLOUR:
            from isp_tuning.calibrate.chart import parse_corners
            from isp_tuning.measure import colour

            return colour.measure(subjects[0], parse_corners(corners), edition)
        case Kind.FLATNESS:
            from isp_tuning.measure import flatness

            return flatness.measure(subjects[0])


def _as_data(result: Measurement, verdicts: list[Verdict]) -> dict[str, Any]:
    data: dict[str, Any] = {**result.figures(), **result.details(), "notes": result.notes}
    if verdicts:
        data["limits"] = [v._asdict() | {"limit": v.limit.model_dump()} for v in verdicts]
        data["passed"] = all(verdict.passed for verdict in verdicts)
    return data


def _show(result: Measurement, verdicts: list[Verdict], title: str) -> None:
    from isp_tuning import tables

    for name, rows in result.details().items():
        if rows:
            cells = ([_text(value) for value in row.values()] for row in rows)
            tables.show(name.capitalize(), list(rows[0]), cells)
    print(printable(title))
    for name, value in result.figures().items():
        print(f"  {name:<23}{_text(value):>9}  {result.FIGURES[name]}")
    for figure, value, limit, passed in verdicts:
        found = "not measured" if value is None else _text(value)
        print(f"{'pass' if passed else 'FAIL'}: {figure} is {found}, and must be {limit}")


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
