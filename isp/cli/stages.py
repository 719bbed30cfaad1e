"""`isp stages`: lists the stages and demosaic methods, and shows their parameters."""

import json
import textwrap
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from isp.config.registry import METHODS, STAGES
from isp.errors import IspError, SettingsError, unknown

if TYPE_CHECKING:
    from isp.engine.catalogue import Entry

WIDTH = 100


class Schema(StrEnum):
    """The kinds of YAML file that have a JSON Schema."""

    PIPELINE = "pipeline"
    CAMERA = "camera"


def stages(
    name: Annotated[
        str | None, typer.Argument(help="A stage or a demosaic method to describe.")
    ] = None,
    schema: Annotated[Schema | None, typer.Option(help="Print a JSON Schema for editors.")] = None,
) -> None:
    """List the stages and demosaic methods, or show one's parameters."""
    from isp.engine import catalogue  # `isp --help` never needs it

    if schema:
        from isp.config import schemas

        chosen = schemas.pipeline() if schema is Schema.PIPELINE else schemas.camera()
        print(json.dumps(chosen, indent=1))
    elif name is None:
        _list(STAGES.names(), catalogue.stage)
        print("\nDemosaic methods:")
        _list(METHODS.names(), catalogue.method)
    elif name.lower() in STAGES.names():
        _show(catalogue.stage(name))
        for method in catalogue.methods_of(name):
            print("\n--- method ", end="")
            try:
                _show(catalogue.method(method))
            except IspError as error:
                print(f"{method}: {error}")
    elif name.lower() in METHODS.names():
        _show(catalogue.method(name))
    else:
        raise SettingsError(unknown("stage or method", name, [*STAGES.names(), *METHODS.names()]))


def _list(names: list[str], describe: Callable[[str], Entry]) -> None:
    for name in names:
        try:
            text = describe(name).description.partition("\n")[0]
        except IspError as error:  # one broken plug-in does not hide the others
            text = str(error)
        print(f"{name:14} {text or '-'}")


def _show(entry: Entry) -> None:
    print(f"{entry.name}: {entry.description}\n")
    for label, text in entry.facts.items():
        print(f"{label:{max(map(len, entry.facts))}}  {text}")
    for parameter in entry.parameters:
        print(f"\n{parameter.name}: {parameter.default}")
        text = f"{parameter.description} ({parameter.values})".strip()
        print(textwrap.fill(text, WIDTH, initial_indent="    ", subsequent_indent="    "))
