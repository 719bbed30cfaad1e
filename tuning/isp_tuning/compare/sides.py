"""The routes that are compared: each is the common pipeline with another way to demosaic."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isp.config.registry import METHODS
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError, unknown
from isp.model.frame import Frame
from isp.model.metadata import Domain
from isp_stages.demosaic.plug import is_users_own
from isp_stages.demosaic.stage import Demosaic
from isp_stages.raw.binning import Bin
from isp_stages.raw.mosaic import Mosaic
from isp_tuning.compare.upscale import Upscale
from isp_tuning.evaluate.specs import Spec
from isp_tuning.evaluate.truth import shown

ROUTES = {
    "direct": "the network, on the sensor's own mosaic",
    "remosaic": "the classical remosaic, then the same network on Bayer",
    "classical": "the classical remosaic, a directional Bayer method and the classical denoiser",
    "learned": "Bayer sampled from the network's result, then the network on that",
    "binned": "blocks binned to Bayer, the network, then upscaling",
}
DEFAULT = ("direct", "remosaic")
FOR_BLOCKS = frozenset(ROUTES) - {"direct"}
"""The routes that differ from `direct` only where the CFA has blocks."""


@dataclass(frozen=True)
class Side:
    """One route from a raw to a picture."""

    name: str
    description: str
    pipeline: Pipeline

    @classmethod
    def parse(cls, text: str, common: Pipeline) -> Side:
        """A `Spec` whose target is a route, a method, a model or a pipeline."""
        spec = Spec.parse(text)
        pipeline = _route(spec, common).but(spec.overrides)
        if pipeline.gives_raw:
            raise SettingsError(f"the side {spec.name} gives no picture: it needs demosaic and ccm")
        # No side may silently become another.
        stages = (
            stage.replace(fallback=False) if isinstance(stage, Demosaic) else stage
            for stage in pipeline.stages
        )
        unlabelled = replace(spec, label="").name
        description = ROUTES.get(unlabelled, unlabelled if spec.label else "")
        return cls(spec.name, description, Pipeline(stages, pipeline.name))

    def until_colour(self) -> Side:
        """Without its look, so that it ends in linear light."""
        stages = self.pipeline.stages
        end = [stage.gives for stage in stages].index(Domain.WORKING_RGB) + 1
        return Side(self.name, self.description, Pipeline(stages[:end]))

    def develop(self, raw: Frame) -> tuple[np.ndarray, Plan]:
        """The result as it would be shown: 8-bit, with a display's encoding."""
        plan = self.pipeline.plan(raw)
        return shown(plan), plan


def _route(spec: Spec, common: Pipeline) -> Pipeline:
    name = spec.target
    if not name:
        return common
    if name.lower().endswith((".yaml", ".yml")) or name in ("full", "fast", "linear"):
        return Pipeline.load(name)
    stages = common.stages
    at = next((i for i, stage in enumerate(stages) if isinstance(stage, Demosaic)), None)
    if at is None:
        raise SettingsError(f"{common.name} has no demosaic stage to vary")
    own: Any = stages[at]
    direct = own.replace(method="unified")
    routes: dict[str, list[Stage]] = {
        "direct": [direct],
        "remosaic": [own.replace(method="remosaic", bayer="unified")],
        "classical": [own.replace(method="remosaic", bayer="directional")],
        "learned": [direct.replace(denoise=0), Mosaic(), direct],
        "binned": [Bin(), direct, Upscale()],
    }
    if name not in routes:
        settings = spec.demosaic_parameters()
        if not (is_users_own(name) or settings["method"] in METHODS.names()):
            raise SettingsError(unknown("side", name, {*ROUTES, *METHODS.names(), "base", "large"}))
        routes[name] = [own.replace(**settings)]
    return Pipeline([*stages[:at], *routes[name], *stages[at + 1 :]], name)
