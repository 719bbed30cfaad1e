from isp.config.camera import with_shading
from isp.config.values import ShadingGrid
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op


class LensShading(Stage):
    """Evens out the fall of brightness and the drift of colour towards the corners."""

    name = "lens_shading"
    takes = (Domain.MOSAIC,)

    gains: ShadingGrid | None = None
    """Rows of RGB gains from edge to edge. Default: the camera file's, else the DNG's GainMaps."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return with_shading(meta, self.gains) if self.gains else meta

    def ops(self, meta: Metadata) -> list[Op]:
        return [Gain(mesh) for mesh in self.describe_input(meta).sensor.shading]

    def after(self, meta: Metadata) -> Metadata:
        meta = self.describe_input(meta)
        return meta.replace(
            shading=(), applied_shading=meta.sensor.applied_shading + meta.sensor.shading
        )
