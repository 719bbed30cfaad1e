"""The report: one HTML file that needs nothing else."""

from base64 import b64encode
from typing import Any

import imagecodecs
import jinja2
import numpy as np

from isp_tuning.compare import plots, summary
from isp_tuning.compare.bench import Bench


def render(bench: Bench, results: dict[str, Any]) -> str:
    sides, key = results["sides"], results["key"]
    measure = summary.MEASURES[key]
    y_label = measure.label + (f",{measure.unit}" if measure.unit else "")
    noise = [(results["sweep_shot_noise"], side["against_noise"]) for side in sides.values()]
    time = [([side["mean"]["seconds"]], [side["mean"][key]]) for side in sides.values()]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__ or ""), autoescape=True)
    templates.filters["lossless"] = _lossless
    return templates.get_template("report.html").render(
        results,
        real=bench.real,
        layers=[*sides, *([] if bench.real else ["truth"])],
        table=summary.table(sides),
        measures={k: m for k, m in summary.MEASURES.items() if k in results["pictures"][0]},
        views=bench.views,
        zone_plates=bench.zone_plates,
        colours=plots.COLOURS,
        plots={
            f"{y_label} against {x_label}": _data_url(
                "svg+xml", plots.as_svg(plots.line_plot(series, x_label, y_label, log_x=log_x))
            )
            for series, x_label, log_x in [
                (noise, "shot noise added" if bench.real else "shot noise", True),
                (time, "seconds a picture", False),
            ]
        },
    )


def _lossless(picture: np.ndarray) -> str:
    data = imagecodecs.webp_encode(np.ascontiguousarray(picture), 0, lossless=True, method=2)
    return _data_url("webp", bytes(data))


def _data_url(image_type: str, data: bytes) -> str:
    return f"data:image/{image_type};base64,{b64encode(data).decode()}"
