"""A method or a side as users write it: `LABEL: WHAT parameter=value stage.parameter=value`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isp.batch.inputs import existing_files
from isp.config.overrides import parse_overrides
from isp_stages.demosaic.unified import weights

_LABEL = re.compile(r"([^=]+?): +(.*)", re.DOTALL)
_BEFORE_A_CHANGE = re.compile(r"(?:^|\s+)(?=[A-Za-z_][\w.]*=)")


@dataclass(frozen=True)
class Spec:
    """What to run, and the changes to its parameters.

    >>> spec = Spec.parse("Ours: runs/my net.onnx packed=true sharpen.amount=0")
    >>> spec.label, spec.target, spec.overrides
    ('Ours', 'runs/my net.onnx', {'demosaic.packed': True, 'sharpen.amount': 0})
    """

    target: str
    """A route, method, model or file. Empty where only changes are given."""
    changes: tuple[str, ...] = ()
    label: str = ""

    @classmethod
    def parse(cls, text: str) -> Spec:
        """A file's name is first of all itself, whatever it holds."""
        text, label = text.strip(), ""
        if not existing_files(text) and (match := _LABEL.fullmatch(text)):
            label, text = match.groups()
        target, *changes = [text] if existing_files(text) else _BEFORE_A_CHANGE.split(text)
        return cls(target, tuple(changes), label)

    @property
    def overrides(self) -> dict[str, Any]:
        """The changes by `stage.parameter`. A parameter with no stage is of `demosaic`."""
        given = parse_overrides(self.changes)
        return {key if "." in key else f"demosaic.{key}": value for key, value in given.items()}

    @property
    def name(self) -> str:
        """The label, or else the text with each file by its base name."""
        pairs = (change.split("=", 1) for change in self.changes)
        changes = (f"{k}={Path(v).name if existing_files(v) else v}" for k, v in pairs)
        return self.label or " ".join(filter(None, [Path(self.target).name, *changes]))

    @property
    def files(self) -> list[Path]:
        """The files that it names."""
        return existing_files(self.target, *self.overrides.values())

    def demosaic_parameters(self) -> dict[str, Any]:
        """The parameters of `demosaic`, for a target that is a method or a model."""
        settings = method_settings(self.target or "unified")
        for key, value in self.overrides.items():
            stage, _, parameter = key.partition(".")
            settings |= {parameter: value} if stage == "demosaic" else {}
        return settings


def method_settings(method: str) -> dict[str, Any]:
    """The parameters of `demosaic` for a method's or a model's name, with no fall-back."""
    if method in weights.SHIPPED or method.endswith(".safetensors"):
        return {"method": "unified", "model": method, "fallback": False}
    return {"method": method, "fallback": False}


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that stands more than once."""
    return [
        f"{name} ({names[: i + 1].count(name)})" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]
