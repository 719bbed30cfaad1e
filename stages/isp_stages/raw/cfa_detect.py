from typing import Annotated, Literal

import numpy as np

from isp.arrays import Floats
from isp.config.documents import AnyCase
from isp.engine.executor import Executor
from isp.engine.stage import Stage
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.model.carriers import LEAD, Carriers, Fit, signal_windows, stacked
from isp.model.detection import LEAST_SIDE, Detection, clear_winner, detect_cfa
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp_stages.estimation.greens import Verdict, check_greens
from isp_stages.raw.black_level import BlackLevel
from isp_stages.raw.hdr_merge import exposures_fit

# To overrule a tag, a pattern must be this certain, and this strong beside the white level.
CONFIDENCE, CONTRAST = 0.9, 0.0005
# To cast doubt on a tag, it must be this certain, and this strong beside the windows' level.
DOUBT_CONFIDENCE, DOUBT_CONTRAST = 0.3, 0.03


class CfaDetect(Stage):
    """Checks the CFA against the pixels. The user's word beats theirs, and theirs the tag's."""

    name = "cfa_detect"
    takes = (Domain.CODES, Domain.MOSAIC)

    method: Annotated[Literal["carriers", "signature"], AnyCase] = "carriers"
    """`signature` is the published method, for comparison. It finds no block offset."""

    def correct_metadata(self, frame: Frame) -> Metadata:
        meta, given = frame.meta, frame.meta.cfa
        if given is None or given.name is None or min(meta.shape) < LEAST_SIDE:
            return meta
        mosaic = np.asarray(frame).reshape(-1, *meta.shape)[0]
        windows = _linear_windows(mosaic, meta, given)
        carriers = Carriers(windows)
        fits = carriers.fits()
        # What is left of the exposures' own pattern can pass for a CFA, but not for one they fit.
        exposures = meta.sensor.exposures
        if exposures is not None and not exposures_fit(fits[0].cfa, exposures):
            return meta
        found = clear_winner(fits, carriers.spread)
        if self.method == "signature":
            found = found and detect_cfa(mosaic, self.method)
        if found is None or fits[0].contrast < CONTRAST:
            return _doubted(meta, given, fits, carriers)
        if found.confidence < CONFIDENCE and not _same_blocks(found.cfa, given):
            return _doubted(meta, given, fits, carriers)
        verdicts = {
            cfa: check_greens(windows, cfa) if cfa.block else _check_phase(carriers, cfa, fits[0])
            for cfa in _as_tagged(found.cfa, given)
        }
        return _decided(meta, given, found, verdicts)


def _linear_windows(mosaic: np.ndarray, meta: Metadata, given: CFA) -> Floats:
    """The frame's windows with black at 0 and white at 1, shaped (count, rows, columns)."""
    regions, codes = signal_windows(mosaic), mosaic[..., None]
    exposures = meta.sensor.exposures
    # Black levels follow the colours. Taken off by a wrong tag, they would print its pattern.
    if exposures is None and np.ptp(meta.sensor.levels.black):
        guess = Carriers(stacked(region.cut(codes) for region in regions)).fits()[0]
        if guess.significant and guess.confidence > DOUBT_CONFIDENCE:
            meta = meta.retagged([*_as_tagged(guess.cfa, given), given][0], "pixels")
    linear = Executor(codes, BlackLevel().ops(meta))
    windows = stacked(map(linear.read, regions))
    if exposures is None:
        return windows
    # Split exposures lay a stronger pattern of their own over the CFA's.
    gains = [region.grid.repeat(exposures.max() / exposures) for region in regions]
    return np.asarray(np.minimum(windows * gains, 1), np.float32)


def _decided(
    meta: Metadata, given: CFA, found: Detection, verdicts: dict[CFA, Verdict]
) -> Metadata:
    """`meta` once the pixels have shown their blocks, and judged each order that the tag allows."""
    possible = [cfa for best in ("right", "doubtful") for cfa in verdicts if verdicts[cfa] == best]
    by_user = meta.sensor.cfa_source == "user"
    claim = f"the {given} given" if by_user else f"the tag, {given}"
    seen = f"the pixels show {found.name} ({found.confidence:.0%} certain)"
    if not possible:
        wrong = next(iter(verdicts), found.cfa)
        seen += f", with the greens in another order than {claim}"
        if by_user:
            return meta.with_notices(f"{seen}: try {_other_orders(wrong)}")
        raise InputError(f"{seen}: give {_other_orders(wrong)}")
    cfa = possible[0]
    if cfa != given and by_user:
        return meta.with_notices(f"{seen}, not {claim}")
    if cfa != given:
        meta = meta.retagged(cfa, "pixels").with_notices(f"tagged {given}, but {seen}")
    if verdicts[cfa] == "doubtful":
        return meta.with_notices(
            f"the greens may lie on the other diagonal than in {claim}: "
            f"if the colours are wrong, give {_other_orders(cfa)}"
        )
    return meta


def _doubted(meta: Metadata, given: CFA, fits: list[Fit], carriers: Carriers) -> Metadata:
    """`meta` with a notice, if another pattern fits better than the given one but not for sure."""
    best, level = fits[0], float(carriers.levels.mean())
    if not best.significant or best.confidence < DOUBT_CONFIDENCE or _same_blocks(best.cfa, given):
        return meta
    # In the dark, a sensor's readout leaves patterns of two rows or columns, but none in blocks.
    if best.contrast < max(DOUBT_CONTRAST * level, CONTRAST if best.cfa.block == 1 else 0):
        return meta
    if best.score - carriers.explained(given) < LEAD:
        return meta
    other = [*_as_tagged(best.cfa, given), best.cfa][0]
    return meta.with_notices(
        f"the pixels suggest {other.name}, but too weakly to overrule {given}: "
        f"if the colours are wrong, give --cfa {other}"
    )


def _check_phase(carriers: Carriers, cfa: CFA, best: Fit) -> Verdict:
    """Judge a pattern that has no blocks, such as X-Trans, against its best phase."""
    return "right" if carriers.explained(cfa) > 0.5 * best.score else "wrong"


def _same_blocks(one: CFA, other: CFA) -> bool:
    return (one.name, one.offset) == (other.name, other.offset)


def _as_tagged(found: CFA, tagged: CFA) -> list[CFA]:
    """The ways to give the found pattern the tag's colour order."""
    if _same_blocks(found, tagged):
        return [tagged]
    if not found.block or not tagged.order:
        return []
    # The order may start at the first block, or at the first whole one.
    whole = CFA.blocks(found.block, tagged.order).shifted(-found.offset[0], -found.offset[1])
    return [CFA.blocks(found.block, tagged.order, found.offset), whole]


def _other_orders(cfa: CFA) -> str:
    """The options that put a block pattern's greens on its other diagonal."""
    if not cfa.block:
        return "--cfa"
    return f"--cfa {cfa.shifted(0, cfa.block)} or {cfa.shifted(cfa.block, 0)}"
