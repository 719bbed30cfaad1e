"""JSON Schemas, from which editors complete and check YAML files."""

from typing import Any

from pydantic.json_schema import models_json_schema

from isp.config.camera import Camera
from isp.config.documents import FORMAT_VERSION
from isp.config.registry import STAGES

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def camera() -> dict[str, Any]:
    """The JSON Schema of a camera file."""
    return DIALECT | Camera.model_json_schema()


def pipeline() -> dict[str, Any]:
    """The JSON Schema of a pipeline file, with every installed stage and demosaic method."""
    kinds = {name: STAGES.load(name) for name in STAGES.names()}
    references, shared = models_json_schema([(kind, "validation") for kind in kinds.values()])
    parameters = {
        name: {"anyOf": [references[kind, "validation"], {"type": "null"}]}
        for name, kind in kinds.items()
    }
    closed = {"type": "object", "additionalProperties": False}
    with_parameters = closed | {"properties": parameters, "minProperties": 1, "maxProperties": 1}
    properties = {
        "version": {"type": "integer", "minimum": 1, "maximum": FORMAT_VERSION},
        "stages": {"type": "array", "items": {"anyOf": [{"enum": list(kinds)}, with_parameters]}},
    }
    return DIALECT | shared | closed | {"properties": properties, "required": ["stages"]}
