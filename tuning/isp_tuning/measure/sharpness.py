"""Sharpness, from the slanted edges in a picture."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from isp import colour
from isp.arrays import Floats
from isp.errors import InputError
from isp.grid.region import Box, Region, Shape
from isp_tuning.measure.result import Measurement
from isp_tuning.measure.slanted_edge import FREQUENCIES, NYQUIST, Edge, measure_edge
from isp_tuning.measure.subject import Subject
from isp_tuning.pictures.thumbnails import reduced

MAX_EDGES, MAX_CANDIDATES = 24, 200
SHORTEST, LONGEST = 32, 240
# In degrees. Under this, few rows see each phase of the edge.
GOOD_ANGLE = 2


@dataclass(frozen=True)
class Sharpness(Measurement):
    """The response of each edge. The figures are medians over the edges."""

    KIND = "sharpness"
    FIGURES = {
        "mtf50": "cycles a pixel",
        "worst_mtf50": "that of the softest edge",
        "mtf_nyquist": "the response at half a cycle a pixel",
        "overshoot": "of the step",
        "undershoot": "of the step",
    }

    edges: list[Edge]
    picture: Floats
    """The luminance, reduced."""
    shape: Shape

    @property
    def mtf50(self) -> float:
        return float(np.median([edge.mtf50 for edge in self.edges]))

    @property
    def worst_mtf50(self) -> float:
        return min(edge.mtf50 for edge in self.edges)

    @property
    def mtf_nyquist(self) -> float:
        return float(np.median([edge.mtf_nyquist for edge in self.edges]))

    @property
    def overshoot(self) -> float:
        return float(np.median([edge.overshoot for edge in self.edges]))

    @property
    def undershoot(self) -> float:
        return float(np.median([edge.undershoot for edge in self.edges]))

    def details(self) -> dict[str, list[dict[str, Any]]]:
        names = ("vertical", "angle", "mtf50", "mtf_nyquist", "overshoot", "undershoot")
        rows = [
            {"edge": number, "roi": edge.box} | {name: getattr(edge, name) for name in names}
            for number, edge in enumerate(self.edges, 1)
        ]
        return {"edges": rows}

    def plot(self) -> Figure:
        figure = Figure((15, 4.5), layout="constrained")
        where, profiles, responses = figure.subplots(1, 3)
        extent = (0, self.shape[1], self.shape[0], 0)
        where.imshow(colour.encode(self.picture.clip(0, 1)), "gray", extent=extent, vmin=0)
        for number, edge in enumerate(self.edges, 1):
            ink, (left, upper, width, height) = f"C{number - 1}", edge.box
            where.add_patch(Rectangle((left, upper), width, height, fill=False, color=ink))
            where.text(left, upper, str(number), color=ink, size=8, va="bottom")
            profiles.plot(edge.distances, edge.profile, color=ink, linewidth=1)
            responses.plot(FREQUENCIES, edge.mtf, color=ink, linewidth=1)
        where.set_title("The edges that were measured")
        profiles.set(title=f"Profile: overshoot {self.overshoot:.1%}", xlabel="pixels")
        top = 1.05 * max(float(edge.mtf[FREQUENCIES <= NYQUIST].max()) for edge in self.edges)
        responses.axvline(NYQUIST, color="black", linestyle=":", label="Nyquist")
        responses.plot(self.mtf50, 0.5, "ko", label=f"MTF50: {self.mtf50:.3f}")
        responses.set(title="MTF", xlabel="cycles a pixel", xlim=(0, 0.75), ylim=(0, top))
        responses.legend()
        for axes in profiles, responses:
            axes.grid(alpha=0.3)
        return figure


def measure(subject: Subject, rois: Sequence[Box] = ()) -> Sharpness:
    """Measure the edge in each box (left, top, width, height), or else the clean ones found."""
    if subject.cfa:
        raise subject.fault("sharpness is measured after demosaicking")
    luminance = subject.luminance()
    edges = [_in_box(subject, luminance, box) for box in rois] or _find_edges(luminance)
    if not edges:
        raise subject.fault(
            "no clean slanted edge was found: slant one by about 5 degrees, or give --roi"
        )
    notes = list(subject.notices)
    if not all(edge.clean for edge in edges):
        notes.append("a box holds more than one step between even sides, which spoils its figures")
    if any(edge.angle < GOOD_ANGLE for edge in edges):
        notes.append(f"edges slanted by under {GOOD_ANGLE} degrees are measured less exactly")
    if any(abs(edge.light - 1) < 1e-3 or abs(edge.dark) < 1e-5 for edge in edges):
        notes.append("an edge is clipped, which hides overshoot and may pass for sharpness")
    return Sharpness(edges, reduced(luminance), subject.meta.shape, notes=tuple(notes))


def _in_box(subject: Subject, luminance: Floats, box: Box) -> Edge:
    Region.whole(subject.meta.shape).part(box)  # which refuses one that lies outside
    try:
        return measure_edge(luminance, box)
    except InputError as error:
        raise subject.fault(f"the box {','.join(map(str, box))}: {error}") from error


def _find_edges(luminance: Floats) -> list[Edge]:
    edges: list[Edge] = []
    # A soft edge is a line only in a smaller picture.
    for side in 2400, max(luminance.shape) // 3, max(luminance.shape) // 8:
        for ends in _lines(luminance, min(max(side, 16), 2400))[:MAX_CANDIDATES]:
            if not any(_holds(edge.box, ends.mean(0)) for edge in edges):
                edges += _clean_edge(luminance, ends)
        if edges:
            break
    best = sorted(edges, key=lambda edge: edge.scatter)[:MAX_EDGES]
    best = [edge for edge in best if edge.scatter < 2 * best[len(best) // 4].scatter + 0.01]
    return sorted(best, key=lambda edge: edge.box[1::-1])


def _lines(luminance: Floats, side: int) -> Floats:
    """The ends of straight lines, longest first, shaped (lines, 2, 2) with x before y."""
    small = reduced(luminance, side)
    shown = colour.encode(
        (small / max(float(np.quantile(small[::4, ::4], 0.995)), 1e-6)).clip(0, 1)
    )
    found = cv2.createLineSegmentDetector().detect((shown * 255).astype(np.uint8))[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2))
    ends = (ends + 0.5) * (max(luminance.shape) / max(small.shape))
    lengths = abs(ends[:, 1] - ends[:, 0]).max(1)
    return np.asarray(ends[np.argsort(-lengths)][: (lengths >= SHORTEST).sum()])


def _clean_edge(luminance: Floats, ends: Floats) -> list[Edge]:
    """The line's edge in the widest box that holds nothing else, if there is one."""
    found = []
    for box in _boxes(ends, luminance.shape):
        with suppress(InputError):
            found.append(measure_edge(luminance, box))
    # One that lies off the middle is a neighbouring line's, which has its own turn.
    clean = [edge for edge in found if edge.clean and edge.off_centre < 3 + 0.3 / edge.mtf50]
    least = min((edge.scatter for edge in clean), default=0)
    return [edge for edge in clean if edge.scatter < 1.2 * least + 0.002][:1]


def _boxes(ends: Floats, shape: tuple[int, ...]) -> Iterator[Box]:
    """Boxes around the middle of a line, away from the corners at its ends."""
    middle, run = ends.mean(0), abs(ends[1] - ends[0])
    half = run / 2 * min(0.8, LONGEST / run.max())
    for margin in 96, 48, 24, 12:
        # Square-on to the edge, the margin is less than along a row.
        reach = half + margin * np.hypot(*run) / run.max() * np.eye(2)[run.argmin()]
        (left, top), (right, bottom) = (middle - reach).astype(int), (middle + reach).astype(int)
        if min(left, top) >= 0 and right <= shape[1] and bottom <= shape[0]:
            yield int(left), int(top), int(right - left), int(bottom - top)


def _holds(box: Box, point: Floats) -> bool:
    return bool(0 <= point[0] - box[0] < box[2] and 0 <= point[1] - box[1] < box[3])
