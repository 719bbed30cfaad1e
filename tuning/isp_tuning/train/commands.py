"""`isp train` and `isp export`. They import torch only when they run."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from isp.cli.options import OverwriteOption
from isp.errors import require_extra

MODULES = ("torch", "onnx", "onnxscript")


class Precision(StrEnum):
    FP32 = "fp32"
    INT8 = "int8"


def train(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or the name of a shipped recipe.")],
    pictures: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="A folder to train on. Repeatable.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The weights to write.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A model to go on from.")
    ] = None,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Train for this camera.")
    ] = None,
    cfa: Annotated[list[str] | None, typer.Option(metavar="SPEC", help="Repeatable.")] = None,
    steps: Annotated[int | None, typer.Option(help="Stop after this many steps.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Stop after this much training.")] = None,
    device: Annotated[str | None, typer.Option(help="Default: cuda if there is one.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Train or fine-tune the network. Run it again to resume."""
    require_extra("isp train", "train", *MODULES)
    from isp.batch.outputs import Outputs
    from isp.config.documents import locate
    from isp_tuning.train.recipe import SHIPPED, Recipe
    from isp_tuning.train.session import run_recipe

    given = {"pictures": pictures, "output": output, "start": start, "camera": camera, "cfas": cfa}
    bounds = {"steps": steps, "minutes": minutes} if steps or minutes else {}
    loaded = Recipe.load(recipe, {k: v for k, v in given.items() if v} | bounds)
    weights = [phase.output for phase in loaded.in_turn()]
    files = [file for path in weights for file in (path, path.with_suffix(".checkpoint"))]
    inputs = [locate(recipe, "recipe", SHIPPED), *filter(None, [loaded.camera])]
    inputs += _model_and_pictures(loaded.start, loaded.pictures)
    outputs = Outputs(dict.fromkeys(files, "training run"), inputs=inputs)
    with outputs.writing(overwrite, together=False):
        run_recipe(loaded, device)


def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")
    ] = None,
    model: Annotated[str, typer.Option(help="base, large or a path.")] = "base",
    cfa: Annotated[str, typer.Option(metavar="SPEC")] = "quad",
    tile: Annotated[int, typer.Option(min=1, max=8192, help="The side of the output.")] = 480,
    precision: Precision = Precision.FP32,
    pictures: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="To calibrate a float model for int8. Default: rendered charts."
        ),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write the network for one CFA and tile size as a self-contained ONNX file."""
    require_extra("isp export", "train", *MODULES)
    from isp.batch.outputs import Outputs
    from isp.grid.cfa import CFA
    from isp_tuning.train.export import export_onnx

    pattern = CFA.parse(cfa)
    path = output or Path(f"{Path(model).stem}_{pattern.name or 'custom'}_{tile}_{precision}.onnx")
    outputs = Outputs({path: "exported network"}, inputs=_model_and_pictures(model, pictures or []))
    with outputs.writing(overwrite):
        facts = export_onnx(model, pattern, tile, path, precision is Precision.INT8, pictures or [])
    print(path, *(f"\n  {key}: {value}" for key, value in facts.items()), sep="")


def _model_and_pictures(model: str | None, folders: list[Path]) -> list[Path]:
    """The weights file and the pictures that a command reads, and so never replaces."""
    from isp_stages.demosaic.unified.weights import path_of
    from isp_tuning.pictures.files import find_pictures

    files = find_pictures(folders) if folders else []
    return [path_of(model), *files] if model else files
