from dataclasses import replace
from typing import Annotated, Self

import numpy as np

from isp import arrays, colour
from isp.arrays import Floats
from isp.config.documents import AnyCase
from isp.config.values import ColourMatrix
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.model.profile import Profile
from isp.ops import Matrix, Op
from isp.ops.profile import HueMap


class Ccm(Stage):
    """Takes white-balanced camera RGB to linear working RGB."""

    name = "ccm"
    takes = (Domain.CAMERA_RGB,)
    gives = Domain.WORKING_RGB

    matrix: ColourMatrix | None = None
    """To linear sRGB. Default: the camera's, for the light of the white balance."""
    hue_map: bool | None = None
    """Whether the profile's HueSatMap follows. Default: only with the profile's own matrix."""
    space: Annotated[colour.Space, AnyCase] = "srgb"
    """The primaries of the result."""

    def describe_input(self, meta: Metadata) -> Metadata:
        if self.matrix is None:
            return meta
        profile = Profile.of_matrices(np.array(self.matrix))
        if self.hue_map and (own := meta.capture.profile):
            table = own.hue_map(meta.capture.neutral_or_grey)
            light = replace(profile.calibrations[0], hue_map=table)
            profile = Profile((light,), own.hue_map_encoded)
        return meta.replace(profile=profile)

    def resolve(self, plan: Plan) -> Self:
        meta = plan.meta
        if self.matrix is not None:
            return self
        matrix: Floats = np.eye(3)
        if meta.capture.profile:
            matrix = meta.capture.profile.matrix(meta.capture.neutral_or_grey)
        elif plan.source.cfa or plan.source.channels > 1:
            plan.notice("no colour matrix is known: colours stay the sensor's own, which are pale")
        return self.replace(matrix=matrix.tolist(), hue_map=self.hue_map is not False)

    def ops(self, meta: Metadata) -> list[Op]:
        matrix, profile = self.matrix, meta.capture.profile
        if arrays.is_tensor(matrix):  # being fitted
            return [Matrix(matrix), Matrix(colour.conversion("srgb", self.space))]
        neutral = meta.capture.neutral_or_grey
        if self.hue_map and profile and (table := profile.hue_map(neutral)) is not None:
            return [
                Matrix(colour.conversion("srgb", "prophoto") @ np.array(matrix)),
                HueMap(table, profile.hue_map_encoded),
                Matrix(colour.conversion("prophoto", self.space)),
            ]
        return [Matrix(colour.conversion("srgb", self.space) @ np.array(matrix))]

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(space=self.space)
