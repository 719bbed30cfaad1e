"""The report's plots, drawn by matplotlib."""

import warnings
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import cycle
from textwrap import fill

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000")

type Series = tuple[Sequence[float], Sequence[float]]
"""The x values and the y values of one side."""


def line_plot(series: Mapping[str, Series], x_label: str, y_label: str, *, log_x: bool) -> Figure:
    """A named line through each series, in the order of `COLOURS`. A linear x axis starts at 0."""
    figure = Figure(figsize=(4.6, 3 + 0.22 * len(series)), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label, xscale="log" if log_x else "linear")
    lines = [
        axes.plot(x, y, f"{marker}-", color=colour)[0]
        for (x, y), colour, marker in zip(series.values(), cycle(COLOURS), cycle("os^Dv"))
    ]
    if not log_x:
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(color="#e3e3e3")
    names = [fill(name, 48) for name in series]
    for text in figure.legend(lines, names, loc="outside lower left", frameon=False).get_texts():
        text.set_parse_math(False)
    return figure


def as_svg(figure: Figure) -> bytes:
    """The figure as an SVG file, which is the same for the same figure."""
    # The browser draws the text, and has the letters that matplotlib's own font lacks.
    style = matplotlib.rc_context({"svg.hashsalt": "isp", "svg.fonttype": "none"})
    with style, warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(file := BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
