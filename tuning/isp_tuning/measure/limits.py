"""Turns a measurement into a pass or a fail, by the limits in a YAML file."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import model_validator

from isp.config.documents import Document, Settings, Version
from isp.errors import unknown
from isp_tuning.measure.result import Measurement


class Limit(Settings):
    """The range that a figure must lie in, ends included."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_an_end(cls, given: object) -> object:
        if not isinstance(given, dict) or all(value is None for value in given.values()):
            raise ValueError("say which end it is, as in {min: 0.2} or {max: 3}")
        return given

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    def __str__(self) -> str:
        ends = ("at least", self.min), ("at most", self.max)
        return " and ".join(f"{words} {end:g}" for words, end in ends if end is not None)

    def holds(self, value: float | None) -> bool:
        """Return whether a figure was measured, and lies in the range."""
        if value is None:
            return False
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)


class _File(Settings):
    version: Version = 1
    sharpness: dict[str, Limit] = {}
    noise: dict[str, Limit] = {}
    colour: dict[str, Limit] = {}
    flatness: dict[str, Limit] = {}


class Verdict(NamedTuple):
    """One figure against its limit."""

    figure: str
    value: float | None
    limit: Limit
    passed: bool


def load(path: str | PathLike[str], kind: type[Measurement]) -> dict[str, Limit]:
    """Return the file's limits for one kind of measurement. It must have some."""
    document = Document.load(Path(path))
    limits: dict[str, Limit] = getattr(document.validate(_File, document.content or {}), kind.KIND)
    if not limits:
        raise document.error([], f"it has no limits under '{kind.KIND}'")
    for name in limits:
        if name not in kind.FIGURES:
            raise document.error([kind.KIND, name], unknown("figure", name, kind.FIGURES))
    return limits


def check(result: Measurement, path: str | PathLike[str]) -> list[Verdict]:
    """Hold a result to each of the file's limits for its kind."""
    figures = result.figures()
    return [
        Verdict(name, figures[name], limit, limit.holds(figures[name]))
        for name, limit in load(path, type(result)).items()
    ]
