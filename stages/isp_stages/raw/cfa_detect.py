from typing import Annotated, Literal

import numpy as np

from isp.arrays import Floats
from isp.config.documents import AnyCase
from isp.engine.stage import Stage
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.detection import Carriers, detect_cfa, window_spans
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp.model.sensor import Levels
from isp_stages.raw.hdr_merge import exposures_fit

# To overrule a tag, a pattern must be this certain, and this strong beside the white level.
CONFIDENCE, CONTRAST = 0.9, 0.0005


class CfaDetect(Stage):
    """Checks the CFA against the pixels. The user's word beats theirs, and theirs the tag's."""

    name = "cfa_detect"
    takes = (Domain.CODES, Domain.MOSAIC)

    method: Annotated[Literal["carriers", "signature"], AnyCase] = "carriers"
    """`signature` is the published method, for comparison. It finds no block offset."""

    def correct_metadata(self, frame: Frame) -> Metadata:
        meta = frame.meta
        if meta.cfa is None or meta.cfa.name is None:
            return meta
        mosaic, exposures = np.asarray(frame).reshape(-1, *meta.shape)[0], meta.sensor.exposures
        if exposures is not None:
            mosaic = _evenly_exposed(mosaic, exposures, meta.sensor.levels)
        found = detect_cfa(mosaic, self.method)
        # In the dark, unequal black levels are a pattern too.
        floor = CONTRAST * meta.sensor.levels.span.max() + np.ptp(meta.sensor.levels.black)
        if found is None or found.confidence < CONFIDENCE or found.contrast < floor:
            return meta
        # What is left of the exposures' own pattern can pass for a CFA, but not for one they fit.
        if exposures is not None and not exposures_fit(found.cfa, exposures):
            return meta
        choices = _as_tagged(found.cfa, meta.cfa)
        # Red and blue may be swapped, but the greens must lie where the pixels have them.
        # In a faint pattern, a mismatch between the greens could pass for red and blue.
        strong = found.contrast > 0.05 * (
            np.mean(mosaic[::7, ::7]) - meta.sensor.levels.black.mean()
        )
        if self.method == "carriers" and strong:
            twins = [cfa for cfa in choices if ((cfa.tile == 1) == (found.cfa.tile == 1)).all()]
            least = found.confidence - 0.012
            choices = twins or [cfa for cfa in choices if Carriers(mosaic).fit(cfa) > least]
        cfa = choices[0] if choices else None
        if cfa == meta.cfa:
            return meta
        seen = f"the pixels show {(cfa or found.cfa).name} ({found.confidence:.0%} certain)"
        if meta.sensor.cfa_source == "user":
            return meta.with_notices(
                f"{seen}, {'not' if cfa else 'in another order than'} the {meta.cfa} given"
            )
        if cfa is None:
            raise InputError(f"{seen}, but not in the order of the tag, {meta.cfa}: give --cfa")
        return meta.retagged(cfa, "pixels").with_notices(f"tagged {meta.cfa}, but {seen}")


def _evenly_exposed(mosaic: np.ndarray, exposures: Floats, levels: Levels) -> Floats:
    """The codes that detection looks at, as if each photosite had the longest exposure.

    Split exposures lay a stronger pattern of their own over the CFA's.
    """
    grid = Grid(*(np.hstack([np.arange(n)[s] for s in window_spans(n)]) for n in mosaic.shape))
    black = grid.repeat(levels.black[..., 0])
    signal = (mosaic[np.ix_(*grid)] - black) * grid.repeat(exposures.max() / exposures)
    return np.asarray(black + np.minimum(signal, levels.span.max()))


def _as_tagged(found: CFA, tagged: CFA) -> list[CFA]:
    """The ways to give the found pattern the tag's colour order."""
    if (found.name, found.offset) == (tagged.name, tagged.offset):
        return [tagged]
    if not found.block or not tagged.order:
        return []
    # The order may start at the first block, or at the first whole one.
    whole = CFA.blocks(found.block, tagged.order).shifted(-found.offset[0], -found.offset[1])
    return [CFA.blocks(found.block, tagged.order, found.offset), whole]
