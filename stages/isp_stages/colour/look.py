import numpy as np

from isp import colour
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.model.profile import Look
from isp.ops import Matrix, Op, Table
from isp.ops.profile import HueMap, LocalGain, ToneCurve


class ProfileLook(Stage):
    """Applies the rendering in a DNG's profile: ProfileGainTableMap, look table and tone curve."""

    name = "look"
    takes = (Domain.WORKING_RGB,)
    reverses = "lossily"

    def ops(self, meta: Metadata) -> list[Op]:
        look = meta.capture.look
        ops: list[Op] = []
        if look.gain_table:
            meta.check_in_place(self.name)
            ops.append(LocalGain(look.gain_table, meta.shape))
        if look.table is not None:
            ops.append(HueMap(look.table, look.table_encoded))
        if look.tone_curve is not None:
            ops.append(ToneCurve(Table(_spline(*look.tone_curve.T), 1)))
        into = Matrix(colour.conversion(meta.encoding.space, "prophoto"))
        return [into, *ops, into.inverse()] if ops else []

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(
            look=Look(), toned=meta.encoding.toned or meta.capture.look.tone_curve is not None
        )


def _spline(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A cubic through the curve's points, at even steps. Importing SciPy's would take longer."""
    at = np.linspace(0, 1, 4097).clip(x[0], x[-1])
    slope, i = np.gradient(y, x), np.searchsorted(x, at).clip(1, len(x) - 1) - 1
    width, rise = x[i + 1] - x[i], y[i + 1] - y[i]
    t = (at - x[i]) / width
    bend = (1 - t) * (slope[i] * width - rise) - t * (slope[i + 1] * width - rise)
    return np.asarray(y[i] + t * rise + t * (1 - t) * bend)
