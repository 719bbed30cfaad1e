"""The methods that `isp eval` scores, checked before any work and named for its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isp.batch.inputs import existing_files
from isp.engine.stage import Stage
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp_stages.demosaic.stage import Demosaic
from isp_stages.demosaic.unified import weights
from isp_tuning.evaluate.specs import Spec, numbered

DEFAULT = ("unified", "remosaic", "lmmse")


@dataclass(frozen=True)
class Candidate:
    """A method with its parameters, which work from any folder."""

    label: str
    settings: dict[str, Any]
    """The parameters of `demosaic`, as plain data."""

    @classmethod
    def parse(cls, text: str) -> Candidate:
        """From a `Spec` whose target is a method or a model."""
        spec = Spec.parse(text)
        if other := [key for key in spec.overrides if not key.startswith("demosaic.")]:
            raise SettingsError(f"{other[0]} is no parameter of a method: give it with --set")
        stage = Stage.named("demosaic", **spec.demosaic_parameters())
        settings = stage.portable().model_dump(mode="json", exclude_unset=True)
        if model := settings.get("model"):
            weights.load(model)
        return cls(spec.label or text, settings)

    @property
    def files(self) -> list[Path]:
        """The weights or the code that it reads."""
        return existing_files(*self.settings.values())

    def takes(self, cfa: CFA) -> bool:
        """Whether the method says that it takes this CFA."""
        stage = Stage.named("demosaic", **self.settings)
        assert isinstance(stage, Demosaic)
        return stage.fallback or stage.methods()[stage.method].takes(cfa)


def candidates(texts: Sequence[str] | None) -> list[Candidate]:
    """The methods as given, or else the default ones, each under a name of its own."""
    found = list(map(Candidate.parse, dict.fromkeys(texts or DEFAULT)))
    labels = numbered([each.label for each in found])
    return [replace(each, label=label) for each, label in zip(found, labels)]
