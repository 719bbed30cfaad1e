"""Parts of a raw's mosaic as a pipeline hands them to demosaicking."""

from isp.engine.plan import Plan
from isp.errors import SettingsError
from isp.grid.region import Region
from isp.model.frame import Frame


def step_before_demosaicking(plan: Plan) -> int:
    """The index of the last step that leaves the sensor's own mosaic, or -1."""
    names = [step.stage.name for step in plan.steps]
    if "demosaic" not in names:
        raise SettingsError("the pipeline has no demosaic stage")
    return min(names.index(name) for name in ("bin", "demosaic") if name in names) - 1


def spread_mosaics(plan: Plan, side: int, across: int) -> list[Frame]:
    """Up to `across` by `across` squares of whole periods, each with its own metadata."""
    front, mosaics = plan.first(step_before_demosaicking(plan) + 1), []
    for pixels, (rows, columns) in front.patches(side, across):
        region = Region.whole(pixels.shape[:2]).moved(int(rows[0]), int(columns[0]))
        mosaics.append(Frame(pixels, front.meta.cropped(region)))
    return mosaics
