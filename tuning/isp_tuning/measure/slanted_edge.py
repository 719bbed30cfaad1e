"""The spatial frequency response of one slanted edge, after ISO 12233."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from isp.arrays import Floats
from isp.errors import InputError
from isp.grid.region import Box

STEP = 0.25
"""The spacing, in pixels, of the profile across the edge."""
MIN_LENGTH, MIN_REACH = 16, 5
# The profile reaches this many times the edge's rise to either side, and at least `USUAL_REACH`.
RISES, USUAL_REACH = 4, 16
# Of a clean edge, as shares of its step: `scatter`, and the slope of either side.
MAX_SCATTER, MAX_DRIFT = 0.12, 0.04
FREQUENCIES = np.linspace(0, 1, 201)
NYQUIST = 0.5


@dataclass(frozen=True)
class Edge:
    """One measured edge."""

    box: Box
    """Left, top, width and height in the picture."""
    vertical: bool
    """Whether it runs nearer to the vertical, and so shows the horizontal response."""
    angle: float
    """Degrees from that axis."""
    off_centre: float
    """Pixels from the middle of the box."""
    dark: float
    light: float
    """The luminance of each side."""
    scatter: float
    """The pixels' deviation from the profile, over the step: noise, or other detail in the box."""
    grain: float
    """What noise alone would make `scatter`, going by the differences along the edge."""
    distances: Floats
    """Pixels from the edge, towards the light side."""
    profile: Floats
    """The edge spread function at `distances`, from 0 on the dark side to 1 on the light."""
    mtf: Floats
    """At `FREQUENCIES`, in cycles a pixel."""

    @property
    def mtf50(self) -> float:
        """The lowest frequency at which the response falls to a half, or 1 if it never does."""
        after = int(np.argmax(self.mtf < 0.5))
        pair = [after, after - 1]
        return float(np.interp(0.5, self.mtf[pair], FREQUENCIES[pair])) if after else 1.0

    @property
    def mtf_nyquist(self) -> float:
        """The response at half a cycle a pixel."""
        return float(np.interp(NYQUIST, FREQUENCIES, self.mtf))

    @property
    def overshoot(self) -> float:
        """How far the profile rises above the light side, as a share of the step."""
        return max(float(self._smooth().max()) - 1, 0)

    @property
    def undershoot(self) -> float:
        """How far it falls below the dark side."""
        return max(-float(self._smooth().min()), 0)

    @property
    def clean(self) -> bool:
        """Whether it is one step between even sides, with nothing else in the box."""
        eighths = [part.mean() for part in np.array_split(self.profile, 8)]
        drift = max(abs(eighths[0] - eighths[1]), abs(eighths[-1] - eighths[-2]))
        # A single step spends about an eighth of its rise in each tenth. A second leaves a ledge.
        tenths = STEP * (abs(self.profile - np.arange(0.2, 0.81, 0.05)[:, None]) < 0.05).sum(1)
        rise = _rise(self.profile)
        halfway = self.distances[0] + STEP * (self.profile < 0.5).sum()
        return bool(
            self.scatter < min(MAX_SCATTER, 2.5 * self.grain + 0.01)
            and drift < MAX_DRIFT
            and tenths.max() < 0.25 * rise + 0.5
            and abs(halfway) < 0.75 + 0.1 * rise
        )

    def _smooth(self) -> Floats:
        return np.convolve(self.profile, [0.25, 0.5, 0.25], "valid")


def measure_edge(luminance: Floats, box: Box) -> Edge:
    """Measure the one edge that crosses a box of a linear picture, shaped (rows, columns).

    Raises `InputError`, with the cause, if the box holds no such edge.
    """
    left, top, width, height = box
    pixels = luminance[top : top + height, left : left + width].astype(float)
    if min(pixels.shape) < 2 * MIN_REACH + 2:
        raise InputError("it is too small")
    across, down = (abs((part[-3:] - part[:3]).mean()) for part in (pixels.T, pixels))
    pixels = pixels if across >= down else pixels.T
    if len(pixels) < MIN_LENGTH:
        raise InputError(f"the edge is shorter than {MIN_LENGTH} pixels")
    if pixels[:, 0].mean() > pixels[:, -1].mean():
        pixels = pixels[:, ::-1]
    centres = _trace(pixels)
    slope = (centres[-1] - centres[0]) / (len(centres) - 1)
    angle = float(np.degrees(np.arctan(abs(slope))))
    # Over whole cycles of the edge's phase, each distance from it is sampled equally often.
    cycles = np.floor(abs(slope) * len(pixels))
    rows = round(cycles / abs(slope)) if cycles else len(pixels)
    offsets = (np.arange(pixels.shape[1]) - centres[:rows, None]) * np.cos(np.radians(angle))
    distances, profile = _profile(offsets, pixels[:rows], angle)
    dark, light = _plateaus(profile)
    inside = abs(offsets) <= distances[-1]
    misfit = pixels[:rows] - np.interp(offsets, distances, profile)
    scatter, grain = misfit[inside].std(), np.median(abs(misfit[2:] - misfit[:-2])[inside[2:]])
    if light - dark < max(3 * scatter, 0.02 * abs(light), 1e-6):
        raise InputError("it holds no single straight edge that stands out from the noise")
    profile = (profile - dark) / (light - dark)
    return Edge(
        box=box,
        vertical=bool(across >= down),
        angle=angle,
        off_centre=float(abs(centres.mean() - (pixels.shape[1] - 1) / 2)),
        dark=dark,
        light=light,
        scatter=scatter / (light - dark),
        grain=grain / (light - dark),
        distances=distances,
        profile=profile,
        mtf=_response(distances, profile),
    )


def _trace(pixels: Floats) -> Floats:
    """The edge's column in each row: a curve through the centroids of the rows' derivatives."""
    rises, rows = np.diff(pixels, axis=1), np.arange(len(pixels))
    columns, step = np.arange(rises.shape[1]) + 0.5, (pixels[:, -3:] - pixels[:, :3]).mean()
    if step < 1e-6:
        raise InputError("it holds no edge")
    # To start with, each row's count of dark pixels, which noise and a wide box hardly move.
    counts = (pixels < pixels[:, :3].mean() + step / 2).sum(1) - 0.5
    centres = Polynomial.fit(rows, counts, 1)(rows)
    shares = (pixels - pixels[:, :3].mean()) / step
    reach = max(1.5 * float(np.median((abs(shares - 0.5) < 0.3).sum(1))), 4)
    for degree in 1, 1, 1 + min(len(rows) // 48, 2):  # a lens bends long edges
        window = np.cos(np.pi / 2 * ((columns - centres[:, None]) / (2 * reach)).clip(-1, 1)) ** 2
        weights = rises * window
        shifts = (weights * (columns - centres[:, None])).sum(1) / weights.sum(1).clip(step / 4)
        centres = Polynomial.fit(rows, centres + shifts, degree)(rows)
    return np.asarray(centres)


def _profile(offsets: Floats, pixels: Floats, angle: float) -> tuple[Floats, Floats]:
    """Distances `STEP` apart, and the mean of the pixels that lie at each."""
    # The most that half of the rows have on both sides.
    count = int(min(-np.median(offsets[:, 0]), np.median(offsets[:, -1])) / STEP)
    if count * STEP < MIN_REACH or offsets[:, 0].max() > -2 or offsets[:, -1].min() < 2:
        raise InputError("the edge must cross it from side to side, with room on both of its own")
    bins = np.round(offsets / STEP).astype(int) + count
    inside = (bins >= 0) & (bins <= 2 * count)
    sizes, places, sums = (
        np.bincount(bins[inside], weights, 2 * count + 1)
        for weights in (None, offsets[inside], pixels[inside])
    )
    if not sizes[count - 8 : count + 9].all():
        raise InputError(
            f"at {angle:.1f} degrees, the pixels miss parts of the edge: slant it by 5"
        )
    distances, filled = np.arange(-count, count + 1) * STEP, sizes > 0
    profile = np.interp(distances, places[filled] / sizes[filled], sums[filled] / sizes[filled])
    rise = _rise(profile)
    if count * STEP < 1.5 * rise:
        raise InputError("it is too narrow for so soft an edge")
    kept = abs(distances) <= max(RISES * rise, USUAL_REACH)
    return distances[kept], profile[kept]


def _rise(profile: Floats) -> float:
    """Pixels from 10% of the step to 90%."""
    dark, light = _plateaus(profile)
    return float(STEP * (abs(profile - (dark + light) / 2) < 0.4 * (light - dark)).sum())


def _plateaus(profile: Floats) -> tuple[float, float]:
    count = len(profile) // 6
    return float(profile[:count].mean()), float(profile[-count:].mean())


def _response(distances: Floats, profile: Floats) -> Floats:
    # A Tukey window. It is flat over the edge, which a Hamming window would make look sharper.
    flat = min(max(distances[-1] / 2, 1.4 * _rise(profile)), 0.95 * distances[-1])
    taper = ((abs(distances) - flat) / (distances[-1] - flat)).clip(0)
    line_spread = np.gradient(profile) * np.cos(np.pi / 2 * taper) ** 2
    spectrum = abs(np.exp(-2j * np.pi * np.outer(FREQUENCIES, distances)) @ line_spread)
    # The central difference and the bins each blur by their width.
    own = np.sinc(2 * STEP * FREQUENCIES) * np.sinc(STEP * FREQUENCIES)
    return np.asarray(spectrum / spectrum[0] / own)
