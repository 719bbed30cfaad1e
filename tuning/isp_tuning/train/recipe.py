"""The YAML file that describes one training run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from isp.config.documents import CFASpec, Document, Settings, Version, locate, shipped_folder
from isp_stages.demosaic.unified.architecture import Architecture

SHIPPED = shipped_folder(Path(__file__).parents[1], "recipes")
type Share = Annotated[float, Field(ge=0, le=1)]


class Mix(Settings):
    """How often each kind of example is drawn."""

    srgb: Share = 0.4
    """Of each batch, mosaicked as it is. The rest become raws."""
    noisy: Share = 0.7
    """Of the raws."""
    shot: tuple[PositiveFloat, PositiveFloat] = (3e-5, 1.5e-2)
    charts: Share = 0.04
    recoloured: Share = 0.35
    """With stronger saturation, and half of the time another hue."""
    blurred: Share = 0.3
    missing: Share = 0.25
    """With up to 5% of the samples missing, or a part of each Quad tile."""


class Recipe(Settings):
    version: Version = 1
    pictures: list[Path] = []
    """Folders, searched with their subfolders."""
    output: Path
    """The weights. The checkpoint lies beside them."""
    start: str | None = None
    """A model to go on from: `base`, `large` or a path. It brings its own architecture."""
    architecture: Architecture = Architecture()
    int8: bool | None = None
    """Whether the core computes in 8 bits, which is faster. Default: as `start` does."""
    cfas: list[CFASpec] = []
    """They take turns, and may repeat. Default: the camera file's, else the four blocks."""
    train: Literal["all", "encoders"] = "all"
    """`encoders` freezes what the CFAs share, so that the others' results stay as they are."""
    camera: Path | None = None
    """A camera file. What it gives replaces the random draws."""
    mix: Mix = Mix()
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    batch: PositiveInt = 16
    """Crops a step, in each process."""
    crop: PositiveInt = 72
    optimiser: Literal["muon", "adam"] = "muon"
    loss: Literal["log-mse", "l1-ms-ssim"] = "log-mse"
    learning_rate: PositiveFloat = 2e-3
    weight_decay: Share = 0.05
    decay: Share = 0.7
    """The last share of the run, over which the learning rate falls to zero."""
    held_out: float = Field(default=0.04, gt=0, lt=1)
    """The share of the photographs that is kept for validation."""
    validate_every: PositiveInt = 5000
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not (self.steps or self.minutes):
            raise ValueError("give steps, minutes, or both")
        if self.train == "encoders" and not self.start:
            raise ValueError("train: encoders needs a model to start from")
        return self

    @classmethod
    def load(cls, source: str, overrides: Mapping[str, Any]) -> Recipe:
        """From a YAML file or a shipped name. Paths in it are from the current folder."""
        document = Document.load(locate(source, "recipe", SHIPPED))
        if not isinstance(document.content, dict):
            raise document.error([], "a recipe is a map of settings")
        return document.validate(cls, {**document.content, **overrides})

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever bound is nearer."""
        by_steps = step / self.steps if self.steps else 0
        return max(by_steps, seconds / 60 / self.minutes if self.minutes else 0)
