"""Finds demosaic methods by name, and makes a `Method` of a plain function or an ONNX file."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from numpy.typing import ArrayLike
from pydantic import PlainSerializer, PlainValidator, create_model

from isp.arrays import Floats
from isp.config import code
from isp.config.registry import METHODS
from isp.errors import IspError, SettingsError
from isp.grid.cfa import CFA
from isp.ops import Op
from isp_stages.demosaic.array_method import ArrayMethod
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.method import Choice, Method
from isp_stages.demosaic.onnx_method import OnnxMethod

DEFAULT = "unified"


def method_class(choice: Choice) -> type[Method]:
    """The class of the chosen method."""
    found: Any = choice
    if isinstance(choice, str):
        if _is_onnx(choice):
            return _class_of_onnx(Path(choice).absolute())
        found = code.load_function(choice) if code.is_reference(choice) else METHODS.load(choice)
    if isinstance(found, type) and issubclass(found, Method):
        return found
    function: Callable[..., Any] = found
    return _class_of_function(function, method_name(choice))


def method_name(choice: Choice) -> str:
    """The name of the chosen method, for messages. A file is named without its folder."""
    if isinstance(choice, str):
        return Path(choice).name
    return str(getattr(choice, "__name__", type(choice).__name__))


def is_users_own(choice: str) -> bool:
    """Whether the text names an ONNX file or `module:function`, and no registered method."""
    return _is_onnx(choice) or code.is_reference(choice)


def portable_choice(choice: Choice) -> Choice:
    """The same method from any folder."""
    if not isinstance(choice, str):
        return choice
    return str(Path(choice).absolute()) if _is_onnx(choice) else code.portable(choice)


def installed_methods() -> Iterator[type[Method]]:
    """Each method that loads, the default first. None is imported before its turn."""
    for name in dict.fromkeys([DEFAULT, *METHODS.names()]):
        with suppress(IspError):  # a broken plug-in is reported where it is chosen
            yield method_class(name)
    yield OnnxMethod


def _is_onnx(choice: str) -> bool:
    return choice.lower().endswith(".onnx")


def _checked(choice: object) -> Choice:
    choice = str(choice) if isinstance(choice, Path) else choice
    if isinstance(choice, str):
        choice = choice if is_users_own(choice) else choice.lower()
    elif not callable(choice):
        raise ValueError(f"give the name of a method: {', '.join(METHODS.names())}")
    method_class(choice)
    return choice


type MethodChoice = Annotated[
    Choice,
    PlainValidator(_checked, json_schema_input_type=str),
    PlainSerializer(lambda c: c if isinstance(c, str) else method_name(c), str, when_used="json"),
]
"""A `Choice` as a parameter, checked at load."""


@lru_cache(64)
def _class_of_onnx(path: Path) -> type[Method]:
    kind = create_model(path.name, __base__=OnnxMethod)
    kind.path = path
    return kind


@lru_cache(64)
def _class_of_function(function: Callable[..., Any], name: str) -> type[Method]:
    """Wraps `function(mosaic, cfa)` or `function(job)`. Keyword-only arguments are parameters."""

    class OfMosaic(ArrayMethod):
        def demosaic(self, mosaic: Floats, cfa: CFA) -> ArrayLike:
            rgb: ArrayLike = function(mosaic, cfa, **dict(self))
            return rgb

    class OfJob(Method):
        def ops(self, job: Job) -> list[Op]:
            ops = list(function(job, **dict(self)))
            if not all(isinstance(op, Op) for op in ops):
                raise SettingsError(
                    f"{name} must return ops, since a function of one argument is given a Job"
                )
            return ops

    arguments = _arguments(function) if callable(function) else []
    positional = [a for a in arguments if a.kind in (a.POSITIONAL_ONLY, a.POSITIONAL_OR_KEYWORD)]
    required = sum(a.default is a.empty for a in positional)
    takes_cfa = required == 2 or (required < 2 and "cfa" in [a.name for a in positional[1:2]])
    if not takes_cfa and required != 1:
        raise SettingsError(
            f"{name} is no demosaic method: give a function of (mosaic, cfa) or of a Job, "
            "or a subclass of Method"
        )
    fields: dict[str, Any] = {
        a.name: (
            Any if a.annotation is a.empty else a.annotation,
            ... if a.default is a.empty else a.default,
        )
        for a in arguments
        if a.kind is a.KEYWORD_ONLY
    }
    base: type[Method] = OfMosaic if takes_cfa else OfJob
    return create_model(
        name, __base__=base, __doc__=function.__doc__, __module__=function.__module__, **fields
    )


def _arguments(function: Callable[..., Any]) -> list[inspect.Parameter]:
    # An annotation may name a type that is imported for type checkers alone.
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    return list(signature.parameters.values())
