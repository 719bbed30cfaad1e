"""What commands say on standard error: mistakes, notes and progress."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from isp.errors import printable


def complain(text: str) -> None:
    _say(f"isp: error: {text}")


def note(text: str, source: Path | None = None) -> None:
    _say(f"{source or 'isp'}: note: {text}")


def progress[Step](steps: Iterable[Step], total: int) -> Iterator[Step]:
    """With a bar, where there is a terminal and more than one step."""
    if total < 2 or not sys.stderr.isatty():
        yield from steps
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns()[1:],
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        yield from bar.track(steps, total)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
