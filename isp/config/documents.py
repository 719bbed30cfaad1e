"""Reads the YAML that users write, and says on which line it is wrong."""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Sequence
from io import StringIO
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError
from ruamel.yaml import YAML

from isp.config.code import CODE_ALLOWED
from isp.errors import SettingsError, unknown
from isp.grid.cfa import CFA, is_mono

MAX_BYTES = 8_000_000
MAX_VALUES = 2_000_000
FORMAT_VERSION = 1
STRAY = ("extra_forbidden", "invalid_key")


def _readable(version: int) -> int:
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(f"this isp reads format version {FORMAT_VERSION}, not {version}")
    return version


def _cfa_spec(spec: object) -> str:
    CFA.parse(str(spec))
    return str(spec)


def _cfa_or_mono(spec: object) -> str:
    return "mono" if is_mono(spec) else _cfa_spec(spec)


type Version = Annotated[int, AfterValidator(_readable)]
"""The format version of a file, which this release must be able to read."""
CFASpec = Annotated[str, BeforeValidator(_cfa_spec)]
"""Text that `CFA.parse` takes."""
CFAOrMono = Annotated[str, BeforeValidator(_cfa_or_mono)]
"""The same, or `mono`."""
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""Annotates a choice of lower-case words, so that it is taken in any letter case."""


def field_docs(model: type) -> dict[str, str]:
    """The docstring under each field of a class, by the field's name.

    pydantic can read them too, but that adds 0.1 s to every start.
    """
    try:
        body: Any = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0]
    except OSError:  # defined in a notebook
        return {}
    return {
        ast.unparse(field.target): inspect.cleandoc(str(text.value.value))
        for field, text in pairwise(body.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(text, ast.Expr)
        and isinstance(text.value, ast.Constant)
    }


def _describe_fields(schema: dict[str, Any], model: type) -> None:
    for name, text in field_docs(model).items():
        schema["properties"].get(name, {})["description"] = text


class Settings(BaseModel):
    """The base of every model of values that a user gives: checked once, then frozen."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        json_schema_extra=_describe_fields,
    )


class Document:
    """The content of a YAML file with its line numbers. `origin` names it in messages.

    `Document(None)` checks values that came from no file.
    """

    def __init__(self, content: Any, origin: str = "") -> None:
        self.content, self.origin = content, origin

    @classmethod
    def load(cls, path: Path) -> Document:
        """Reads a YAML file. Any fault is a `SettingsError` that names it."""
        try:
            if path.stat().st_size > MAX_BYTES:
                raise SettingsError(f"{path}: exceeds the limit of {MAX_BYTES:,} bytes for YAML")
            return cls(parse(path.read_bytes(), str(path)), str(path))
        except OSError as error:
            raise SettingsError(f"{path}: {error.strerror}") from error

    def error(self, place: Sequence[str | int], message: str) -> SettingsError:
        """An error that names the line to which `place`, a path of keys and indices, leads."""
        line, node = "", self.content
        for key in place:
            if key not in (getattr(getattr(node, "lc", None), "data", None) or {}):
                break
            line, node = f", line {node.lc.data[key][0] + 1}", node[key]
        return SettingsError(f"{self.origin}{line}: {message}" if self.origin else message)

    def validate[Model: BaseModel](
        self, model: type[Model], values: Any, place: Sequence[str | int] = (), label: str = ""
    ) -> Model:
        """`values` as an instance of `model`, or a `SettingsError` for their first fault.

        `place` is their path of keys and indices in the document. `label` goes before the key's
        name in a message.
        """
        try:
            with CODE_ALLOWED.set(CODE_ALLOWED.get() and not self.origin):
                return model.model_validate(values, context=Path(self.origin).parent)
        except ValidationError as failure:
            errors = failure.errors()
            # A later version explains all else, and a misspelt key also shows as a missing one.
            first = min(errors, key=lambda e: (e["loc"] != ("version",), e["type"] not in STRAY))
            stray = first["type"] in STRAY
            keys = [key for key in first["loc"][: -1 if stray else None] if str(key).isidentifier()]
            if stray:
                message = unknown("key", first["loc"][-1], _keys(model))
            else:
                message = first["msg"].removeprefix("Value error, ")
            name = ".".join(map(str, [label, *keys] if label else keys))
            message = f"{name}: {message}" if name else message
            raise self.error([*place, *first["loc"]], message) from None


def shipped_folder(package: Path, name: str) -> Path:
    """The folder of shipped YAML files: inside the package in a wheel, beside it in a checkout."""
    return package / name if (package / name).is_dir() else package.parent / name


def locate(source: str | PathLike[str], kind: str, shipped: Path) -> Path:
    """The YAML file that `source` means: a path, or the name of a file in the folder `shipped`.

    `kind`, such as `pipeline`, is what messages call it.
    """
    path, names = Path(source), [path.stem for path in shipped.glob("*.yaml")]
    if str(source).lower() in names and not path.is_file():
        return shipped / f"{str(source).lower()}.yaml"
    if not path.exists() and not path.suffix:
        raise SettingsError(unknown(kind, source, names))
    if not path.exists() and path.stem in names:
        raise SettingsError(
            f"{path}: no such file; for the shipped {kind}, give just '{path.stem}'"
        )
    return path


def parse(text: bytes | str, origin: str) -> Any:
    """Parses YAML 1.2 as plain data, and never runs code. `origin` names it in messages."""
    try:
        reader = YAML()
        if (root := reader.compose(text)) is None:
            return None
        if _expanded(root, {}) <= MAX_VALUES:
            return reader.constructor.construct_document(root)
    except RecursionError:
        raise SettingsError(
            f"{origin}: its lists, maps or aliases are nested beyond the limit"
        ) from None
    except Exception as error:  # a value that does not fit its tag fails in whatever converts it
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        line = f", line {mark.line + 1}" if mark else ""
        if "\xa0" in (text if isinstance(text, str) else text.decode(errors="replace")):
            problem += ". It holds no-break spaces: type ordinary ones"
        raise SettingsError(f"{origin}{line}: not valid YAML: {problem}") from None
    raise SettingsError(f"{origin}: expands beyond the limit of {MAX_VALUES:,} values")


def dump(content: Any, inline: bool = False) -> str:
    """Plain data as YAML text. Each innermost list or map is one line, or all of it if `inline`."""
    writer, text = YAML(typ="safe", pure=True), StringIO()
    writer.width, writer.default_flow_style = 10**6, inline or None
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(content, text)
    return text.getvalue()


def _expanded(node: Any, known: dict[int, int]) -> int:
    """How many values a node stands for. Aliases can make a small file expand without bound."""
    if id(node) not in known:
        inside = node.value if isinstance(node.value, list) else []
        parts = [part for item in inside for part in (item if isinstance(item, tuple) else [item])]
        known[id(node)] = 1 + sum(_expanded(part, known) for part in parts)
    return known[id(node)]


def _keys(model: type[BaseModel]) -> Iterable[str]:
    schema = model.model_json_schema()
    parts = [schema, *schema.get("$defs", {}).values()]
    return {key for part in parts for key in part.get("properties", {})}
