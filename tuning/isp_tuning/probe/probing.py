"""The ranked readings of a dump, and what its bytes leave open."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import isp
from isp.config.camera import Camera
from isp.config.layout import Layout
from isp.errors import InputError, IspError
from isp.grid.cfa import CFA
from isp.io import dump, packing
from isp.model.carriers import PERIOD, WINDOW
from isp.model.detection import detect_cfa
from isp_tuning.probe import layouts, levels, periods
from isp_tuning.probe.layouts import Fit

MIN_BYTES, MAX_CANDIDATES = 4096, 6
# In bits a byte: a rival this near the best is listed, and a reading this near 8 is noise.
NEAR_COST, NOISE_COST = 0.25, 7.5


@dataclass(frozen=True)
class Candidate:
    """One way to read a dump."""

    layout: Layout
    cfa: CFA | None
    """None if the samples show no pattern."""
    black_level: float
    cost: float
    """Bits a byte, once each sample is predicted from its neighbours. Noise takes 8."""

    def camera(self) -> Camera:
        """Return the camera that `isp.read` takes. With no CFA it needs `cfa=` too."""
        return Camera.model_validate(self.values())

    def values(self) -> dict[str, Any]:
        """Return the keys of the camera file."""
        pattern = {"cfa": str(self.cfa)} if self.cfa else {}
        layout = self.layout.model_dump(exclude_defaults=True)
        if self.layout.stride == packing.row_bytes(self.layout):
            del layout["stride"]
        return {"layout": layout, **pattern, "black_level": self.black_level}


@dataclass(frozen=True)
class Probe:
    """What `probe` found."""

    path: Path
    candidates: list[Candidate]
    """Best first, and never empty."""
    frames: int
    supported: bool
    """False if the rows were found, but their packing is none that isp knows."""
    notes: list[str]
    """What the bytes cannot tell about the best candidate."""

    def facts(self) -> dict[str, Any]:
        """Return plain data, as `--json` prints it."""
        candidates = [
            {
                **each.layout.model_dump(),
                "cfa": each.cfa and str(each.cfa),
                "black_level": each.black_level,
                "cost": round(each.cost, 2),
            }
            for each in self.candidates
        ]
        found = {"frames": self.frames, "supported": self.supported, "notes": self.notes}
        return {"file": str(self.path), "candidates": candidates, **found}


class _Reading(NamedTuple):
    """A fit, with bands of its samples from the top, middle and bottom, and their CFA."""

    fit: Fit
    codes: np.ndarray
    cfa: CFA | None
    confidence: float


def probe(path: str | PathLike[str]) -> Probe:
    """Find the layout, CFA and black level of a headerless dump, from its bytes alone.

    Raises `InputError` if the file is of a known format, or holds no rows of a picture.
    """
    path = Path(path)
    whole = _dump_bytes(path)
    content = whole[: dump.length_without_final_zeros(whole)]
    if len(content) < MIN_BYTES:
        raise InputError(f"{path}: has only {len(content)} bytes before its zeros: too few to tell")
    lag = periods.column_lag(content)
    families = periods.likely_strides(content, lag)
    data = (
        whole[: periods.frame_bytes(whole, [each[-1] for each in families])] if families else whole
    )
    found, notes = _ranked(data, families, lag), []
    if not found:
        found = _fitted(data, periods.banded_strides(content), lag)
    if not found and (found := _fitted(data, _usual_strides(len(data)), lag)):
        notes.append("the bytes show no rows, so width and height are guessed from the file's size")
    if not found:
        raise InputError(
            f"{path}: holds no rows of a picture: it may be compressed, or have no detail at all"
        )
    best, *others = _rounded(data, found, lag)
    rivals = [fit for fit in best[1:] if fit.cost < best[0].cost + NEAR_COST]
    readings = [_read(data, fit) for fit in [best[0], *rivals, *(fits[0] for fits in others)]]
    candidates = [each for reading in readings for each in _candidates(reading)]
    candidates = [
        each for each in candidates if each.black_level < 2**each.layout.bits / 2
    ] or candidates
    supported = not _has_uneven_lanes(readings[0])
    notes += _doubts(readings[0], candidates, supported)
    frames = dump.count_frames(whole, candidates[0].layout)
    if frames > 1:
        notes.append(f"it holds {frames} frames: choose one with --frame")
    return Probe(path, candidates[:MAX_CANDIDATES], frames, supported, notes)


def _dump_bytes(path: Path) -> np.ndarray:
    try:
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")
        data = np.asarray(dump.mapped(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    try:
        isp.count_frames(path)
    except IspError:
        return data
    raise InputError(f"{path}: is no headerless dump, and needs no layout: see `isp info`")


def _fitted(data: np.ndarray, strides: list[int], lag: int) -> list[list[Fit]]:
    """For each stride that can make a picture, its packings, best first."""
    length = dump.length_without_final_zeros(data)
    possible = [s for s in strides if s >= periods.MIN_STRIDE and length >= periods.MIN_ROWS * s]
    found = [layouts.fit_packings(data, stride, lag) for stride in possible]
    limit = min([NOISE_COST, *(fits[0].cost + 1.5 for fits in found)])
    return [fits for fits in found if fits[0].cost < limit]


def _ranked(data: np.ndarray, families: list[list[int]], lag: int) -> list[list[Fit]]:
    """The fits of the family whose rows follow each other best."""
    fitted = _fitted(data, sorted(set().union(*families)), lag)
    likeness = {fits[0]: _likeness_of_rows(data, fits[0].layout) for fits in fitted}
    members = [[fits for fits in fitted if fits[0].layout.stride in each] for each in families]
    members = [family for family in members if any(likeness[fits[0]] for fits in family)]
    if not members:
        return []
    costs = np.array([min(fits[0].cost for fits in family) for family in members])
    family = members[(costs < costs.min() + NEAR_COST / 2).argmax()]
    most = max(likeness[fits[0]] for fits in family)
    following = [fits for fits in family if likeness[fits[0]] > 0.4 * most]
    # Rows follow at a multiple of the stride too, but only the stride itself shows a whole CFA.
    # That also settles a flat field, whose rows have too little detail to be compared.
    readings = [(fits, _read(data, fits[0])) for fits in family]
    clear = [fits for fits, reading in readings if reading.confidence > 0.9]
    faint = [fits for fits, reading in readings if reading.cfa and fits in following]
    return ([fits for fits in clear if fits in following] or clear or faint)[:1] or following


def _rounded(data: np.ndarray, found: list[list[Fit]], lag: int) -> list[list[Fit]]:
    """The fits of a rounder stride close to the best, if that explains the bytes as well."""
    best = found[0][0]
    near = periods.round_strides(best.layout.stride or 0, len(data))
    rivals = [fits[0] for fits in _fitted(data, near, lag) if fits[0].cost < best.cost + 0.01]
    if not rivals:
        return found
    stride = min(rivals, key=lambda fit: fit.cost).layout.stride or 0
    return _ranked(data, [[stride, 2 * stride]], lag) or found


def _usual_strides(size: int) -> list[int]:
    return [
        size // height
        for width, height in dump.COMMON_SIZES
        if any(width * height * bits == 8 * size for bits in (8, 10, 12, 14, 16))
    ]


def _likeness_of_rows(data: np.ndarray, layout: Layout) -> float:
    """A row's correlation with the next, or 0 if it resembles only one further down."""
    if layout.width < 3 * PERIOD:
        return 0
    firsts = np.unique(np.linspace(1, layout.height - 11, 48).astype(int))
    stored = layouts.row_bytes(data, layout, (firsts + np.arange(9)[:, None]).ravel())
    codes = packing.unpack(stored, layout).astype(np.float32).reshape(9, len(firsts), -1)
    # A difference over whole periods of any CFA holds no colour pattern.
    fine = codes[..., PERIOD:] - codes[..., :-PERIOD]
    whole = fine[..., : fine.shape[2] // PERIOD * PERIOD]
    coarse = whole.reshape(9, len(firsts), whole.shape[2] // PERIOD, PERIOD).sum(3)
    # A dark frame's columns are a fine detail, whose neighbours are only partly independent.
    found = []
    for detail, independent in (fine, 0.25), (coarse, 1):
        signs = np.sign(detail - np.median(detail, 2, keepdims=True))
        correlations = (signs[0] * signs[1:]).mean((1, 2))
        found.append((correlations * np.sqrt(independent * signs[0].size), correlations[0]))
    evidence, likeness = max(found, key=lambda each: each[0].max())
    return float(likeness) if evidence[0] > max(0.35 * evidence.max(), 3) else 0


def _read(data: np.ndarray, fit: Fit) -> _Reading:
    layout = layouts.without_foreign_rows(data, fit.layout)
    rows = np.arange(layout.height)
    if layout.height > 4 * WINDOW:
        starts = (np.array([1, 3, 5]) * layout.height // 6 - WINDOW // 2) // PERIOD * PERIOD
        rows = (starts[:, None] + np.arange(WINDOW)).ravel()
    codes = packing.unpack(layouts.row_bytes(data, layout, rows), layout)
    found = detect_cfa(codes)
    return _Reading(
        Fit(layout, fit.cost), codes, found.cfa if found else None, found.confidence if found else 0
    )


def _candidates(reading: _Reading) -> Iterator[Candidate]:
    (fitted, cost), codes, cfa, _ = reading
    orders: list[CFA | None] = [None]
    if cfa:
        both = cfa, CFA.from_tile(2 - cfa.tile)
        orders = [*sorted(both, key=lambda each: each.rows, reverse=True)]  # red first
    for layout in levels.word_depths(codes, fitted, cfa):
        spare = fitted.bits - layout.bits if layout.align == "msb" else 0
        black = levels.likely_black(codes >> spare, layout.bits, cfa)
        yield from (Candidate(layout, order, black, cost) for order in orders)


def _has_uneven_lanes(reading: _Reading) -> bool:
    """Whether some places in a group of samples hold the picture, and others do not."""
    upper, lower = reading.codes[:-PERIOD].astype(np.int32), reading.codes[PERIOD:]
    if not upper.size:
        return False

    def lanes(values: np.ndarray, count: int) -> np.ndarray:
        columns = values.mean(0)
        return np.asarray(columns[: len(columns) // count * count].reshape(-1, count).mean(0))

    roughness = abs(upper - lower) + 0.1
    if any((each := lanes(roughness, n)).max() > 2.5 * each.min() for n in (3, 4, 5, 7)):
        return True
    # The lowest bits are noise in every sample or in none.
    same = lanes((upper ^ lower) & 3 == 0, 4)
    packed = reading.fit.layout.packing in ("mipi", "lsb", "gige")
    return bool(packed and same.min() < 0.6 and np.ptp(same) > 0.35)


def _doubts(reading: _Reading, candidates: list[Candidate], supported: bool) -> Iterator[str]:
    best = candidates[0]
    if not supported:
        yield "no packing that isp knows fits: the size is likely right, but the samples are not"
    if best.cfa:
        yield "the bytes cannot tell red from blue: see which thumbnail has the right colours"
    else:
        yield "no CFA shows: the frame is dark or grey, or the sensor is monochrome (cfa: mono)"
    if len({each.layout.bits for each in candidates if each.cost == best.cost}) > 1:
        yield f"nothing clips, so the depth may be other than {best.layout.bits} bits"
    if best.cfa or not levels.is_dark(reading.codes):
        yield "the black level is an estimate: `isp calibrate black` measures it on a dark frame"
