"""The routes that are compared: each is the common pipeline with another way to demosaic."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isp.config.overrides import parse_overrides
from isp.config.registry import METHODS
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError, unknown
from isp.model.frame import Frame
from isp.model.metadata import Domain
from isp.ops import Curve, Op
from isp.ops.point import Quantise
from isp_stages.demosaic.stage import Demosaic
from isp_stages.raw.binning import Bin
from isp_stages.raw.mosaic import Mosaic
from isp_tuning.compare.upscale import Upscale
from isp_tuning.evaluate.protocols import method_settings

ROUTES = {
    "direct": "the network, on the sensor's own mosaic",
    "remosaic": "the classical remosaic, then the same network on Bayer",
    "classical": "the classical remosaic, a directional Bayer method and the classical denoiser",
    "learned": "Bayer sampled from the network's result, then the network on that",
    "binned": "blocks binned to Bayer, the network, then upscaling",
}
DEFAULT = ("direct", "remosaic")


@dataclass(frozen=True)
class Side:
    name: str
    description: str
    pipeline: Pipeline

    @classmethod
    def parse(cls, spec: str, common: Pipeline) -> Side:
        """A route, method, model or YAML file, then any `stage.parameter=value`, between spaces."""
        first, *changes = (
            [spec]
            if spec.lower().endswith((".yaml", ".yml", ".safetensors")) and "=" not in spec
            else spec.split() or [""]
        )
        if "=" in first:
            first, changes = "", [first, *changes]
        pipeline = _route(first, common).but(parse_overrides(changes))
        if pipeline.gives_raw:
            raise SettingsError(f"the side {spec} gives no picture: it needs demosaic and ccm")
        # No side may silently become another.
        stages = (
            stage.replace(fallback=False) if isinstance(stage, Demosaic) else stage
            for stage in pipeline.stages
        )
        return cls(spec, ROUTES.get(spec, ""), Pipeline(stages, pipeline.name))

    def until_colour(self) -> Side:
        """Without its look, so that it ends in linear light."""
        stages = self.pipeline.stages
        end = [stage.gives for stage in stages].index(Domain.WORKING_RGB) + 1
        return Side(self.name, self.description, Pipeline(stages[:end]))

    def develop(self, raw: Frame) -> tuple[np.ndarray, Plan]:
        """The result as it would be shown: 8-bit, with a display's encoding."""
        plan = self.pipeline.plan(raw)
        finish: list[Op] = [] if plan.meta.encoding.transfer else [Curve.transfer("srgb")]
        return plan.render(*finish, Quantise(8)), plan


def _route(name: str, common: Pipeline) -> Pipeline:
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
        settings = method_settings(name)
        if settings["method"] not in METHODS.names():
            raise SettingsError(unknown("side", name, {*ROUTES, *METHODS.names(), "base", "large"}))
        routes[name] = [own.replace(**settings)]
    return Pipeline([*stages[:at], *routes[name], *stages[at + 1 :]], name)
