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

    srgb: Share = 0.3
    """Of each batch, mosaicked as it is. The rest become raws."""
    noisy: Share = 0.78
    """Of the raws."""
    shot: tuple[PositiveFloat, PositiveFloat] = (2e-5, 2e-2)
    charts: Share = 0.04
    recoloured: Share = 0.35
    """With stronger saturation, and half of the time another hue."""
    blurred: Share = 0.3
    missing: Share = 0.3
    """With up to 5% of the samples missing, or a part of each Quad tile."""
    reduced: Share = 0.12
    """Shrunk by up to half, which makes detail finer."""
    overlaid: Share = 0.08
    """Seen through twigs or repeating lines, at times of a strong colour."""
    enlarged: Share = 0.35
    """Of the raws: up to 3.5 times, as soft as a capture is at 100%."""
    dark: Share = 0.45
    """Of the raws: up to seven stops under."""
    backlit: Share = 0.15
    """Of the raws: one side of each crop is up to six stops darker than the other."""
    blown: Share = 0.06
    """Of the raws: against a sky that clips."""
    defocused: Share = 0.2
    """Of the noisy raws: with the shift between the photosites of a block under one microlens."""
    flawed: Share = 0.3
    """Of the noisy raws, for each of these: what correction leaves of imbalance, crosstalk, fringes
    and row noise; coarse codes, at times clipped at black; and a noise model that is wrong."""


class Phase(Settings):
    """The keys that may change in the course of a run."""

    int8: bool | None = None
    """Whether the core computes in 8 bits, which is faster. Default: as `start` does."""
    cfas: list[CFASpec] = []
    """They take turns, and may repeat. Default: the camera file's, else the four blocks."""
    train: Literal["all", "encoders"] = "all"
    """`encoders` freezes what the CFAs share, so that the others' results stay as they are."""
    mix: Mix = Mix()
    steps: PositiveInt | None = None
    batch: PositiveInt = 16
    """Crops a step, in each process."""
    reuse: PositiveInt = 1
    """How often a crop is trained on. A GPU learns faster than the processor's cores can draw."""
    crop: PositiveInt = 72
    """Rounded up to whole cells of the network's coarsest level and of the CFA."""
    learning_rate: PositiveFloat = 2e-3
    decay: Share = 0.7
    """The last share of the steps, over which the learning rate falls to zero."""


class Recipe(Phase):
    version: Version = 1
    pictures: list[Path] = []
    """Folders, searched with their subfolders."""
    output: Path
    """The weights. The checkpoint lies beside them."""
    start: str | None = None
    """A model to go on from: `base`, `large` or a path. It brings its own architecture."""
    grow: bool = False
    """Whether `start` takes on `architecture`, which may add levels, blocks and normalisation."""
    architecture: Architecture = Architecture()
    camera: Path | None = None
    """A camera file. What it gives replaces the random draws."""
    minutes: PositiveFloat | None = None
    optimiser: Literal["muon", "adam"] = "muon"
    loss: Literal["log-mse", "l1-ms-ssim"] = "log-mse"
    weight_decay: Share = 0.05
    held_out: float = Field(default=0.04, gt=0, lt=1)
    """The share of the photographs that is kept for validation."""
    validate_every: PositiveInt = 5000
    seed: NonNegativeInt = 0
    compile: bool = False
    """Whether torch compiles the network first. That takes minutes, and a C++ compiler."""
    phases: list[Phase] = []
    """Run in turn, each with its own `steps`. The recipe's `steps` or `minutes` scale them all."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not all(phase.steps for phase in self.phases):
            raise ValueError("give each phase its steps")
        if not (self.steps or self.minutes or self.phases):
            raise ValueError("give steps, minutes, or both")
        if self.in_turn()[0].train == "encoders" and not self.start:
            raise ValueError("train: encoders needs a model to start from")
        return self

    def in_turn(self) -> list[Self]:
        """A recipe for each phase, which starts from the weights of the one before."""
        recipes: list[Self] = []
        total = sum(phase.steps or 0 for phase in self.phases)
        for number, phase in enumerate(self.phases, 1):
            share = (phase.steps or 0) / total
            own = {key: getattr(phase, key) for key in phase.model_fields_set}
            own["mix"] = self.mix.model_copy(update=phase.mix.model_dump(exclude_unset=True))
            own |= {"phases": [], "seed": self.seed + number - 1}
            if self.steps or self.minutes:
                own["steps"] = self.steps and max(round(share * self.steps), 1)
                own["minutes"] = self.minutes and share * self.minutes
            if recipes:
                own |= {"start": str(recipes[-1].output), "grow": False}
            if number < len(self.phases):
                own["output"] = self.output.with_stem(f"{self.output.stem}_phase{number}")
            recipes.append(self.model_copy(update=own))
        return recipes or [self]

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
