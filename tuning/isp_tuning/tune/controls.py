"""Describes a control for each parameter, from the stage's own definition."""

from functools import cache
from typing import Any, NamedTuple

from isp.config.documents import Settings
from isp.engine import catalogue
from isp.engine.stage import Stage


class Control(NamedTuple):
    """One parameter, as the page offers it. With neither `choices` nor `slider`, it is typed."""

    name: str
    help: str
    default: str
    choices: list[Any] | None = None
    slider: dict[str, float] | None = None
    """`min`, `max` and `step`. Other values can be typed."""


def controls_of(stage: Stage) -> list[Control]:
    """Return the controls of a stage, and of any demosaic methods that it has chosen."""
    methods = catalogue.methods_of(stage.name) if hasattr(stage, "methods") else []
    kinds = [type(stage), *(map(type, getattr(stage, "methods", dict)().values()))]
    return [
        control._replace(choices=methods) if methods and control.name == "method" else control
        for kind in kinds
        for control in _controls(kind)
    ]


@cache
def _controls(kind: type[Settings]) -> list[Control]:
    controls = []
    for parameter in catalogue.parameters(kind):
        options = parameter.alternatives
        control = Control(
            parameter.name, f"{parameter.description} ({parameter.values})", parameter.default
        )
        if [each.get("type") for each in options] == ["boolean"]:
            control = control._replace(choices=[True, False])
        elif all("enum" in each or "const" in each for each in options):
            choices = [value for each in options for value in each.get("enum") or [each["const"]]]
            control = control._replace(choices=choices)
        elif len(options) == 1 and options[0].get("type") in ("number", "integer"):
            default = kind.model_fields[parameter.name].default
            control = control._replace(slider=_slider(options[0], default))
        controls.append(control)
    return controls


def _slider(schema: dict[str, Any], default: object) -> dict[str, float] | None:
    """Over the parameter's bounds, or around its default where those are absent or far out."""
    usual = abs(default) if isinstance(default, int | float) else None
    reach = float("inf") if usual is None else 10 * usual if 0 < usual < 0.1 else max(4 * usual, 4)
    low = max(schema.get("minimum", schema.get("exclusiveMinimum", -reach)), -reach)
    high = min(schema.get("maximum", schema.get("exclusiveMaximum", reach)), reach)
    if 60 <= schema.get("maximum", 0) <= 360 and "minimum" in schema:  # an angle, or a percentage
        low, high = schema["minimum"], schema["maximum"]
    spans_decades = usual is None and high >= 100 and 0 <= low <= high / 1000  # as a focal length
    if spans_decades or not 0 < high - low <= 20000:
        return None
    step = float(f"1e{f'{(high - low) / 100:e}'.partition('e')[2]}")
    step = max(step, 1) if schema["type"] == "integer" else step
    return {"min": low + step * (low == schema.get("exclusiveMinimum")), "max": high, "step": step}
