"""What every measurement gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Measurement(ABC):
    """The result of one kind of measurement."""

    KIND: ClassVar[str]
    FIGURES: ClassVar[dict[str, str]]
    """The attributes that limits can be set on, each with its unit or meaning."""

    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """What was assumed, or makes a figure doubtful."""

    def figures(self) -> dict[str, float | None]:
        """Return each figure by its name. One that the captures cannot show is None."""
        values = {name: getattr(self, name) for name in self.FIGURES}
        return {name: None if value is None else float(value) for name, value in values.items()}

    @abstractmethod
    def details(self) -> dict[str, list[dict[str, Any]]]:
        """Return the tables behind the figures, such as a row for each edge, as plain data."""

    @abstractmethod
    def plot(self) -> Figure:
        """Plot the measurement."""
