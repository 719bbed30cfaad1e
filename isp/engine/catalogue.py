"""Describes the installed stages and demosaic methods from their own definitions."""

import inspect
import json
from typing import Any, NamedTuple

from isp.config.documents import Settings
from isp.config.registry import METHODS, STAGES

REVERSES = {
    "exactly": "exactly",
    "lossily": "approximately",
    "never": "no, so neither does a pipeline that has it",
}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


class Parameter(NamedTuple):
    """One YAML parameter, in words."""

    name: str
    values: str
    """The kinds of value that it takes, as in `number from 0 to 1`."""
    default: str
    """In JSON, or `(required)`."""
    description: str
    alternatives: list[dict[str, Any]]
    """The JSON Schema of each kind of value that it takes, but null."""


class Entry(NamedTuple):
    """A stage or a demosaic method, in words."""

    name: str
    description: str
    facts: dict[str, str]
    """For a stage, its domains and its reverse. For a method, what it can do."""
    parameters: list[Parameter]


def stage(name: str) -> Entry:
    """The description of a registered stage."""
    kind = STAGES.load(name)
    facts = {
        "takes": ", or ".join(domain.value for domain in kind.takes),
        "gives": kind.gives.value if kind.gives else "the same",
        "reverses": REVERSES[kind.reverses],
    }
    return _entry(name, kind, facts)


def method(name: str) -> Entry:
    """The description of a registered demosaic method."""
    kind = STAGES.load("demosaic").method_class(name)
    return _entry(name, kind, kind.facts())


def methods_of(name: str) -> list[str]:
    """The names of the methods that a registered stage can be given."""
    return METHODS.names() if hasattr(STAGES.load(name), "method_class") else []


def parameters(kind: type[Settings]) -> list[Parameter]:
    """The description of each parameter of a stage or a method."""
    schema = kind.model_json_schema()
    alternatives = {
        key: _alternatives(own, schema.get("$defs", {}))
        for key, own in schema["properties"].items()
    }
    return [
        Parameter(
            key,
            " or ".join(dict.fromkeys(map(_in_words, alternatives[key]))),
            "(required)"
            if field.is_required()
            else json.dumps(field.get_default(call_default_factory=True), default=str),
            " ".join(schema["properties"][key].get("description", "").split()),
            alternatives[key],
        )
        for key, field in kind.model_fields.items()
    ]


def _entry(name: str, kind: type[Settings], facts: dict[str, str]) -> Entry:
    return Entry(name.lower(), inspect.cleandoc(kind.__doc__ or ""), facts, parameters(kind))


def _alternatives(schema: dict[str, Any], definitions: dict[str, Any]) -> list[dict[str, Any]]:
    if reference := schema.get("$ref"):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if "anyOf" in schema:
        return [own for each in schema["anyOf"] for own in _alternatives(each, definitions)]
    return [] if schema.get("type") == "null" else [schema]


def _in_words(schema: dict[str, Any]) -> str:
    """A JSON Schema in a few words. What lists and maps hold is left to the description."""
    if "enum" in schema or "const" in schema:
        return " or ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    kind: str = schema.get("type", "any")
    if "prefixItems" in schema:
        return f"list of {len(schema['prefixItems'])}"
    if "minimum" in schema and "maximum" in schema:
        return f"{kind} from {schema['minimum']:g} to {schema['maximum']:g}"
    bounds = [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema]
    words = {"array": "list", "object": "map", "string": "text", "boolean": "true or false"}
    return f"{words.get(kind, kind)} {' and '.join(bounds)}".strip()
