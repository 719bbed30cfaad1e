"""Tables for the terminal, spreadsheets and papers. Names in them stay text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from isp.errors import printable

_MARKDOWN = {letter: f"\\{letter}" for letter in r"\`*_[]<>|&~$!"}
_LATEX = {letter: f"\\{letter}" for letter in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
}


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    print(title)
    (console if console.is_terminal else Console(width=240)).print(table)


def as_csv(rows: Sequence[dict[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    # Excel reads UTF-8 only after a byte-order mark, which other readers would take for text.
    return text.getvalue() if text.getvalue().isascii() else "\ufeff" + text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if risky else value


def as_markdown(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """A pipe table. The columns after the first `names` are aligned to the right."""
    rule = ["---" if index < names else "---:" for index in range(len(header))]
    first, *others = ([_escaped(cell, _MARKDOWN) for cell in row] for row in (header, *rows))
    return "".join(f"| {' | '.join(row)} |\n" for row in (first, rule, *others))


def as_latex(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """A `tabular` that needs no package. The columns after the first `names` are to the right."""
    first, *others = (
        " & ".join(_escaped(cell, _LATEX) for cell in row) + r" \\" for row in (header, *rows)
    )
    columns, rule = "l" * names + "r" * (len(header) - names), r"\hline"
    lines = [rf"\begin{{tabular}}{{{columns}}}", rule, first, rule, *others, rule, r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _escaped(text: str, replacements: Mapping[str, str]) -> str:
    return "".join(replacements.get(letter, letter) for letter in printable(text))
