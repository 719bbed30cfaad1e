from dataclasses import replace

import numpy as np
from pydantic import Field

from isp.config.camera import with_shading
from isp.config.values import ShadingGrid
from isp.engine.stage import Stage
from isp.grid.fields import Mesh
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op


class LensShading(Stage):
    """Evens out the fall of brightness and the drift of colour towards the corners."""

    name = "lens_shading"
    takes = (Domain.MOSAIC,)

    gains: ShadingGrid | None = None
    """Rows of RGB gains from edge to edge. Default: the camera file's, else the DNG's GainMaps."""
    strength: float = Field(default=1, ge=0, le=1)
    """The share of the fall of brightness to correct, in stops. Less keeps corner noise down."""
    colour_strength: float = Field(default=1, ge=0, le=1)
    """The share of the drift of colour to correct."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return with_shading(meta, self.gains) if self.gains else meta

    def ops(self, meta: Metadata) -> list[Op]:
        return [Gain(mesh) for mesh in self._meshes(meta)]

    def after(self, meta: Metadata) -> Metadata:
        applied = meta.sensor.applied_shading + self._meshes(meta)
        return self.describe_input(meta).replace(shading=(), applied_shading=applied)

    def _meshes(self, meta: Metadata) -> tuple[Mesh, ...]:
        meshes = self.describe_input(meta).sensor.shading
        if self.strength == self.colour_strength == 1:
            return meshes
        return tuple(self._weakened(mesh, meta) for mesh in meshes)

    def _weakened(self, mesh: Mesh, meta: Metadata) -> Mesh:
        # In logarithms, so that a file's separate map for each site adds up to the same.
        logs = replace(mesh, nodes=np.log(mesh.nodes.clip(1e-6)))
        colours = (logs.per_colour(meta.cfa) if meta.cfa else logs).nodes
        green = colours[..., 1:2] if colours.shape[-1] == 3 else colours
        weakened = self.strength * green + self.colour_strength * (logs.nodes - green)
        return replace(mesh, nodes=np.exp(weakened, dtype=np.float32))
