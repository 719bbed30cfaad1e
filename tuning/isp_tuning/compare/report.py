"""The report: one HTML file that needs nothing else."""

from base64 import b64encode
from functools import partial
from typing import Any

import imagecodecs
import jinja2
import numpy as np

from isp_tuning.compare import plots, summary
from isp_tuning.compare.bench import Bench
from isp_tuning.compare.verdict import TRUSTED
from isp_tuning.metrics.catalogue import MEASURES, ON_CHARTS


def render(bench: Bench, results: dict[str, Any]) -> str:
    """The page for a bench and its `results`."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__ or ""), autoescape=True)
    templates.filters["lossless"] = _lossless
    return templates.get_template("report.html").render(
        results,
        has_truth=bench.has_truth,
        layers=[*results["sides"], *(["truth"] if bench.has_truth else [])],
        cells=partial(summary.cells, results["sides"]),
        measures=bench.measures,
        on_charts=ON_CHARTS,
        trusted=TRUSTED,
        views=bench.views,
        zone_plates=bench.zone_plates,
        colours=plots.COLOURS,
        plots=_plots(results),
    )


def _plots(results: dict[str, Any]) -> dict[str, str]:
    """Each plot's URL, by its caption."""
    sides, key = results["sides"], results["key"]
    measure, shots = MEASURES[key], results["sweep_shot_noise"]
    y_label = f"{measure.title}\n({measure.better} is better)"
    noise = "shot noise" if results["inputs"] == "pictures" else "shot noise added"
    figures = {
        "With simulated noise, on the middles of the first few inputs. A sample's variance is its "
        "value times the shot noise, so noise grows to the right.": plots.line_plot(
            {name: (shots, side["against_noise"]) for name, side in sides.items()},
            f"{noise} (variance at white, with white at 1)",
            y_label,
            log_x=True,
        ),
        "Quality against time, on the inputs. The top left is best.": plots.line_plot(
            {name: ([s["mean"]["seconds"]], [s["mean"][key]]) for name, s in sides.items()},
            "seconds a picture (lower is better)",
            y_label,
            log_x=False,
        ),
    }
    return {text: _data_url("svg+xml", plots.as_svg(figure)) for text, figure in figures.items()}


def _lossless(picture: np.ndarray) -> str:
    data = imagecodecs.webp_encode(np.ascontiguousarray(picture), 0, lossless=True, method=2)
    return _data_url("webp", bytes(data))


def _data_url(image_type: str, data: bytes) -> str:
    return f"data:image/{image_type};base64,{b64encode(data).decode()}"
