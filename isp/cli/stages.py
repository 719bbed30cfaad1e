"""`isp stages`."""

import inspect
import json
from enum import StrEnum
from typing import Annotated

import typer

from isp.config.registry import METHODS, STAGES


class Schema(StrEnum):
    PIPELINE = "pipeline"
    CAMERA = "camera"


def stages(
    name: Annotated[str | None, typer.Argument(help="A stage to describe.")] = None,
    schema: Annotated[Schema | None, typer.Option(help="Print a JSON Schema for editors.")] = None,
) -> None:
    """List the stages, or show one's parameters."""
    if schema:
        from isp.config import schemas

        print(
            json.dumps(
                schemas.pipeline() if schema is Schema.PIPELINE else schemas.camera(), indent=1
            )
        )
        return
    if name is None:
        for each in STAGES.names():
            print(f"{each:15}{(inspect.getdoc(STAGES.load(each)) or '-').splitlines()[0]}")
        print(f"\nDemosaic methods: {', '.join(METHODS.names())}")
        return
    from isp.config.documents import field_docs

    stage = STAGES.load(name)
    print(f"{stage.name}: {inspect.getdoc(stage)}\n")
    print(f"takes     {', or '.join(domain.value for domain in stage.takes)}")
    print(f"gives     {stage.gives.value if stage.gives else 'the same'}")
    print(f"reverses  {stage.reverses}")
    docs = field_docs(stage)
    for parameter, field in stage.model_fields.items():
        default = "(required)" if field.is_required() else json.dumps(field.default, default=str)
        text = docs.get(parameter, field.description)
        print(f"\n{parameter}: {default}" + (f"\n    {text}" if text else ""))
