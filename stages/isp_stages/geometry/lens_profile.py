from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op
from isp.ops.geometry import Warp


class LensProfile(Stage):
    """Applies what a DNG asks for after demosaicking: distortion, colour fringes, vignetting."""

    name = "lens_profile"
    takes = (Domain.CAMERA_RGB,)
    reverses = "lossily"

    def ops(self, meta: Metadata) -> list[Op]:
        if meta.geometry.corrections:
            meta.check_in_place(self.name)
        ops = [correction.build(meta.shape) for correction in meta.geometry.corrections]
        if all(isinstance(op, Warp | Gain) for op in ops):
            return ops
        balance = Gain(meta.per_colour(meta.colour_gains))
        return [balance.inverse(), *ops, balance]

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        # Vignetting comes back. A raw made from a picture keeps that picture's geometry.
        return [op.inverse() for op in self.ops(meta) if isinstance(op, Gain)]

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(corrections=())
