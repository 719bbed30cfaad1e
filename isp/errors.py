"""The exceptions that the library raises for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path


class IspError(Exception):
    """Base of every error that the user can mend. The message is one line naming the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(IspError, ValueError):
    """A raw file, picture, array or weights file cannot be used."""


class SettingsError(IspError, ValueError):
    """A pipeline, camera file, recipe or option is wrong."""


class OutputError(IspError, OSError):
    """A result cannot be written where, or as, it was asked for."""


class UnavailableError(IspError):
    """Something that the work needs is not installed or was never trained."""


def printable(text: str) -> str:
    """A file's own text may hold line breaks, or codes that a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """A message for a name that is not one of `known`, with the likeliest correction."""
    choices = sorted(known)
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"choose from: {', '.join(choices) or '-'}"
    return f"unknown {kind} '{name}'; {hint}"


def require_extra(what: str, extra: str, *modules: str) -> None:
    """Raises, naming the extra to install, unless the modules are there."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise UnavailableError(
            f"{what} needs {', '.join(missing)}: install the {extra} extra, "
            f'as in pip install ".[{extra}]"'
        )


def describe(error: Exception, source: Path | None = None) -> str:
    """The cause, naming `source` once."""
    if isinstance(error, MemoryError):
        text = "not enough memory"
    elif isinstance(error, IspError):
        text = str(error)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        text = f"a fault in isp or in a plug-in: {error!r}"
    return text if source is None or text.startswith(str(source)) else f"{source}: {text}"
