"""JSON Schemas, from which editors complete and check YAML files."""

from typing import Any

from pydantic.json_schema import models_json_schema

from isp.config import by_gain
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
    for reference in references.values():
        own = shared["$defs"][reference["$ref"].rpartition("/")[2]]["properties"]
        own |= {key: _or_by_gain(schema) for key, schema in own.items()}
    with_parameters = closed | {"properties": parameters, "minProperties": 1, "maxProperties": 1}
    properties = {
        "version": {"type": "integer", "minimum": 1, "maximum": FORMAT_VERSION},
        "stages": {"type": "array", "items": {"anyOf": [{"enum": list(kinds)}, with_parameters]}},
    }
    return DIALECT | shared | closed | {"properties": properties, "required": ["stages"]}


def _or_by_gain(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema of a parameter that may also be a table by gain."""
    notes = {key: schema.pop(key) for key in ("title", "description", "default") if key in schema}
    rows = {"type": "object", "additionalProperties": schema, "minProperties": 1}
    table = {"type": "object", "properties": {by_gain.KEY: rows}, "required": [by_gain.KEY]}
    return notes | {"anyOf": [schema, table]}
