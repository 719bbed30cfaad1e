"""Imports the user's own function, named as `module:function` or `path/file.py:function`."""

import re
import sys
import traceback
from contextvars import ContextVar
from functools import cache, reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from isp.errors import SettingsError

CODE_ALLOWED = ContextVar("code_allowed", default=True)
"""False while values from a file are checked: opening a file that was sent runs nothing."""

_REFERENCE = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[^\W\d][\w.]*)")


def is_reference(text: str) -> bool:
    """Whether the text has the form `module:function`."""
    return bool(_REFERENCE.fullmatch(text))


def source_file(reference: str) -> Path | None:
    """The file of a reference, where that is a path or a module in the current folder."""
    if not (match := _REFERENCE.fullmatch(reference)):
        return None
    module = match["module"]
    path = Path(module if module.endswith(".py") else module.replace(".", "/") + ".py")
    return path if path.is_file() else None


def portable(reference: str) -> str:
    """The same function from any folder."""
    module, _, name = reference.rpartition(":")
    path = source_file(reference)
    # A module within a package must be imported by its name.
    in_package = "." in module and not module.endswith(".py")
    return f"{path.absolute()}:{name}" if path and not in_package else reference


def load_function(reference: str) -> Any:
    """The object that `module:function` names. The current folder is searched too."""
    if not CODE_ALLOWED.get():
        raise SettingsError(
            f"{reference} is code, which a file may not name: give it on the command line, "
            f"as in --set demosaic.method={reference}"
        )
    module, _, name = portable(reference).rpartition(":")
    try:
        if module.endswith(".py"):
            loaded = _module_of_file(Path(module).absolute())
        else:
            _search(Path.cwd())
            loaded = import_module(module)
        return reduce(getattr, name.split("."), loaded)
    except Exception as error:  # the user's module may raise anything
        raise SettingsError(f"{reference} cannot be loaded: {failure(error)}") from error


def failure(error: Exception) -> str:
    """An exception of the user's code in one line, with the place where it was raised."""
    text = f"{type(error).__name__}: {' '.join(str(error).split())}"
    last = traceback.extract_tb(error.__traceback__)[-1]
    if last.filename == __file__ or last.filename.startswith("<"):
        return text
    return f"{text} ({Path(last.filename).name}, line {last.lineno})"


@cache
def _module_of_file(path: Path) -> ModuleType:
    # Under a name of its own, so that two files called model.py can be compared.
    spec = spec_from_file_location(f"{path.stem}_{abs(hash(path)):x}", path)
    assert spec
    assert spec.loader
    _search(path.parent)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search(folder: Path) -> None:
    """Last, so that no file there takes the place of a library that is imported later."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
