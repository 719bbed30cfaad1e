"""The report's plots, drawn by matplotlib."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import cycle

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000")

type Series = tuple[Sequence[float], Sequence[float]]
"""The x values and the y values of one side."""


def line_plot(series: Iterable[Series], x_label: str, y_label: str, *, log_x: bool) -> Figure:
    """A line through each series, in the order of `COLOURS`. A linear x axis starts at 0."""
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label, xscale="log" if log_x else "linear")
    for (x, y), colour in zip(series, cycle(COLOURS)):
        axes.plot(x, y, "o-", color=colour)
    if not log_x:
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(color="#e3e3e3")
    return figure


def as_svg(figure: Figure) -> bytes:
    """The figure as an SVG file, which is the same for the same figure."""
    with matplotlib.rc_context({"svg.hashsalt": "isp"}):
        figure.savefig(file := BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
