"""Shares out the keys that stand under `demosaic` among the methods that own them."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import GetJsonSchemaHandler, ValidationError

from isp.errors import SettingsError
from isp_stages.demosaic.method import Choice, Method
from isp_stages.demosaic.plug import installed_methods, method_class, method_name


def configured(first: Choice, values: Mapping[str, Any]) -> dict[Choice, Method]:
    """A method and those that follow it, in order, each built from the values that it owns."""
    methods: dict[Choice, Method] = {}
    choice: Choice | None = first
    while choice is not None:
        if choice in methods:
            raise SettingsError(f"the method {method_name(choice)} cannot follow itself")
        kind = method_class(choice)
        own = {key: value for key, value in values.items() if key in kind.model_fields}
        methods[choice] = kind.model_validate(own)
        choice = methods[choice].follower()
    return methods


def given(methods: Iterable[Method]) -> dict[str, Any]:
    """The methods' parameters that were set, by name."""
    return {key: value for each in methods for key, value in each if key in each.model_fields_set}


def foreign(key: str, value: object) -> Any:
    """The value of a key that no chosen method owns, checked by an installed method that does."""
    owner = next((kind for kind in installed_methods() if key in kind.model_fields), None)
    if owner is None:
        raise ValidationError.from_exception_data(
            "demosaic", [{"type": "extra_forbidden", "loc": (key,), "input": value}]
        )
    try:
        return getattr(owner.model_validate({key: value}), key)
    except ValidationError as failure:
        if any(error["loc"][:1] == (key,) for error in failure.errors()):
            raise
        return value  # the owner only lacks its other parameters


def schemas(handler: GetJsonSchemaHandler) -> dict[str, Any]:
    """The JSON Schema of each parameter of the installed methods."""
    found: dict[str, list[Any]] = {}
    for kind in installed_methods():
        kind.model_rebuild()
        schema = handler.resolve_ref_schema(handler(kind.__pydantic_core_schema__))
        for key, own in schema["properties"].items():
            found.setdefault(key, []).append(own)
    return {key: each[0] if len(each) == 1 else {"anyOf": each} for key, each in found.items()}
