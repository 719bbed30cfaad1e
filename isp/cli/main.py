"""Finds the commands, and turns errors into one line and an exit status."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from isp.errors import IspError
from isp.registry import COMMANDS


def complain(error: Exception, source: Path | None = None) -> None:
    """One line, which names `source` once."""
    text = "not enough memory" if isinstance(error, MemoryError) else str(error)
    text = text if source is None or text.startswith(str(source)) else f"{source}: {text}"
    print(f"isp: error: {text}", file=sys.stderr)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("isp"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Develop raws from Bayer, Quad, Nona and QxQ sensors."""


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Searching the imported modules for garbage, at the start and again at exit, takes 0.08 s.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    # Only the command that was asked for is imported.
    for name in [name for name in arguments[:1] if name in COMMANDS.names()] or COMMANDS.names():
        app.command(name)(COMMANDS.load(name))
    try:
        app(arguments, prog_name="isp")
    except (IspError, MemoryError) as error:
        complain(error)
        sys.exit(1)
