"""An evaluation's figures as tables: for the terminal, a spreadsheet or a paper."""

from typing import Any

from isp_tuning import tables
from isp_tuning.evaluate.identification import ANSWERS
from isp_tuning.metrics.catalogue import WITH_TRUTH

NAMES = ("set", "protocol", "method", "pictures")

type Rows = list[dict[str, Any]]


def show(quality: Rows, identification: dict[str, Any]) -> None:
    """Prints the scores, with a column for each CFA, and the confusion matrices."""
    cfas, keys = _columns(quality)
    lines = [
        [*(str(row[name]) for name in NAMES)]
        + [" / ".join(_cell(row, cfa, key) for key in keys) for cfa in cfas]
        for row in quality
    ]
    title = " / ".join(WITH_TRUTH[key].title.replace(", ", " in ") for key in keys)
    tables.show(title, [*NAMES, *(cfa or "score" for cfa in cfas)], lines)
    for name, matrix in identification.items():
        lines = [[true, *(str(row[answer]) for answer in ANSWERS)] for true, row in matrix.items()]
        tables.show(f"Identification by {name}", ["true CFA", *ANSWERS], lines)


def as_text(quality: Rows, form: str) -> str:
    """In `csv`, with a line for each CFA, or in `markdown` or `latex`, with columns for each."""
    if form == "csv":
        return tables.as_csv(
            [
                {name: row[name] for name in NAMES} | {"cfa": cfa} | scores
                for row in quality
                for cfa, scores in row["scores"].items()
            ]
        )
    cfas, keys = _columns(quality)
    header = [*NAMES, *(f"{cfa} {WITH_TRUTH[k].title}".strip() for cfa in cfas for k in keys)]
    lines = [
        [*(str(row[name]) for name in NAMES), *(_cell(row, cfa, k) for cfa in cfas for k in keys)]
        for row in quality
    ]
    return (tables.as_latex if form == "latex" else tables.as_markdown)(header, lines, names=3)


def _columns(quality: Rows) -> tuple[list[str], list[str]]:
    """The CFAs and the measures that any row has."""
    cfas = list(dict.fromkeys(cfa for row in quality for cfa in row["scores"]))
    return cfas, [key for key in WITH_TRUTH if any(key in row for row in quality)]


def _cell(row: dict[str, Any], cfa: str, key: str) -> str:
    value = row["scores"].get(cfa, {}).get(key)
    return "-" if value is None else WITH_TRUTH[key].text(value)
