"""Finds the commands, and turns errors into one line and an exit status."""

import atexit
import gc
import os
import signal
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from isp import atomic
from isp.cli.console import complain
from isp.config.registry import COMMANDS
from isp.errors import IspError, describe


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


def _stop(number: int, frame: object) -> None:
    """An exception would wait for every thread, and an import could mistake it for its own."""
    atomic.abandon()
    show_cursor = b"\x1b[?25h\n" * os.isatty(2)
    os.write(2, show_cursor + b"isp: stopped\n")
    os._exit(128 + number)


def _take_over_process() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop)
    if isinstance(sys.stdout, TextIOWrapper):  # no file name may fail to print
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # Searching the imported modules for garbage again and again takes 0.04 s.
    gc.set_threshold(200_000)
    # pydantic would search every installed package for its own plug-ins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        _take_over_process()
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
    except (IspError, MemoryError, OSError) as error:
        complain(describe(error))
        sys.exit(1)


def script() -> None:
    """The installed command. It ends without taking its modules apart, which saves 0.04 s."""
    statuses: list[int] = []

    @atexit.register  # first, and so it runs last
    def leave() -> None:
        for status in statuses:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    try:
        main()
    except SystemExit as end:
        if isinstance(end.code, int):
            statuses.append(end.code)
        raise
