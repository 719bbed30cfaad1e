"""Finds a 24-patch ColorChecker and reads its patches."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp import colour
from isp.arrays import Floats
from isp.errors import SettingsError, unknown
from isp_tuning.metrics.cielab import ciede2000, colour_science, lab

EDITIONS = {"2014": "ColorChecker24 - After November 2014", "2005": "ColorChecker 2005"}
ROWS, COLUMNS = 4, 6
WHITE, GREYS, NEUTRALS, COLOURED = 18, slice(19, 23), slice(18, 24), slice(0, 18)
WORST_MISFIT = 0.15
# In patches: the corners of the grid, and the places in each patch that are read.
CORNERS = np.array([[0, 0], [COLUMNS, 0], [COLUMNS, ROWS], [0, ROWS]], np.float32)
CENTRES = np.indices((ROWS, COLUMNS))[::-1].reshape(2, -1).T + np.float32(0.5)
SPOTS = np.stack(np.meshgrid(*[np.linspace(-0.2, 0.2, 31)] * 2), -1).reshape(-1, 2)


@cache
def reference(edition: str = "2014") -> Floats:
    """Return the chart's published colours in linear sRGB, shaped (24, 3), dark skin first."""
    if edition not in EDITIONS:
        raise SettingsError(unknown("chart edition", edition, EDITIONS))
    checker = colour_science.CCS_COLOURCHECKERS[EDITIONS[edition]]
    xyz = colour_science.xyY_to_XYZ(np.array(list(checker.data.values())))
    return np.asarray(np.linalg.solve(colour.xyz_from("srgb", checker.illuminant), xyz.T).T)


def patch_name(index: int) -> str:
    """Return a patch's number, from 1, and its name, as in `13 blue`."""
    name = list(colour_science.CCS_COLOURCHECKERS[EDITIONS["2014"]].data)[index]
    return f"{index + 1} {name.partition(' (')[0].removesuffix(' 9.5')}"


def delta_e(linear_srgb: Floats, expected_lab: Floats) -> Floats:
    """Return the CIEDE2000 of each colour, shaped (..., 3), from its expected CIELAB (D50)."""
    return ciede2000(lab(linear_srgb), expected_lab)


def locate(rgb: Floats, corners: ArrayLike | None = None) -> Floats | None:
    """Return the corners of a chart in linear RGB, from that of dark skin on. None if it has none.

    Corners are shaped (4, 2), as x and y in pixels. Any that are given may be in any order.
    """
    places = candidates(rgb) if corners is None else [np.reshape(corners, (4, 2)).astype(float)]
    readings = (read_patches(rgb, place) for place in places)
    return next((found for samples, found in readings if misfit(samples) < WORST_MISFIT), None)


def absence(corners: ArrayLike | None) -> str:
    """Say that `locate` found nothing with these corners, as the cause in an error."""
    return "no ColorChecker " + (
        "was found: give --corners" if corners is None else "lies between the corners"
    )


def parse_corners(text: str | None) -> list[float] | None:
    """Return the eight numbers in the text of `--corners`."""
    if text is None:
        return None
    try:
        values = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        values = []
    if len(values) != 8 or not np.isfinite(values).all():
        raise SettingsError(f"--corners {text}: give eight numbers, the x and y of four corners")
    return values


def candidates(rgb: Floats) -> Iterator[Floats]:
    """Yield the corners, (4, 2) as x and y in pixels, of each chart found in linear camera RGB."""
    balanced = rgb / np.array(cv2.mean(rgb)[:3], np.float32).clip(1e-9)
    for side, share in (1000, 0.97), (600, 0.6), (1600, 0.97), (1000, 0.6), (400, 0.97):
        scale = side / max(rgb.shape)
        small = cv2.resize(balanced, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        shown = colour.encode(small / max(np.quantile(small, share), 1e-9) * share**2).clip(0, 1)
        detector = cv2.mcc.CCheckerDetector.create()
        try:
            found = detector.process((shown[..., ::-1] * 255).astype(np.uint8), 2)
        except cv2.error:  # on some pictures with no chart it fails instead of finding none
            continue
        for checker in detector.getListColorChecker() if found else ():
            centres = np.reshape(checker.getColorCharts(), (ROWS * COLUMNS, 4, 2)).mean(1) / scale
            yield cv2.perspectiveTransform(CORNERS[None], cv2.findHomography(CENTRES, centres)[0])[
                0
            ]


def read_patches(rgb: Floats, corners: Floats) -> tuple[Floats, Floats]:
    """Read the chart between four corners, in whichever orientation fits its colours best.

    Returns samples shaped (24, samples, 3), and the corners in order from that of dark skin.
    """
    offsets = corners - corners.mean(0)
    around = corners[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))].astype(np.float32)
    orders = (np.roll(way, turn, 0) for way in (around, around[::-1]) for turn in range(4))
    return min(((sample(rgb, order), order) for order in orders), key=lambda r: misfit(r[0]))


def sample(picture: Floats, corners: Floats) -> Floats:
    """Sample the middle of each patch, to (24, samples[, channels]).

    `corners` are x and y in pixels. They start at dark skin and go on along its row.
    """
    places = _in_pixels(SPOTS, corners)
    return np.asarray(cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_NEAREST))


def sampled_squares(corners: Floats) -> Floats:
    """Return the corners of what `sample` reads of each patch, shaped (24, 4, 2)."""
    return _in_pixels(SPOTS.max() * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), corners)


def misfit(samples: Floats) -> float:
    """Return the share of the chart's variance that no matrix and offset on `samples` explain.

    Values are compared as square roots, so that uneven light on the brightest patches, flare or a
    tone curve do not hide a chart.
    """
    means = samples.mean(1, dtype=float)
    means = np.c_[np.sqrt(means.clip(0)), np.ones(len(means))]
    expected = np.sqrt(reference().clip(0))
    error = means @ np.linalg.lstsq(means, expected)[0] - expected
    return float(np.square(error).mean() / expected.var())


def _in_pixels(offsets: Floats, corners: Floats) -> Floats:
    spots = (CENTRES[:, None] + offsets).astype(np.float32)
    transform = cv2.getPerspectiveTransform(CORNERS, corners.astype(np.float32))
    return np.asarray(cv2.perspectiveTransform(spots, transform))
