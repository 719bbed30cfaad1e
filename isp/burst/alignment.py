"""Finds where each pixel of the reference frame lies in another frame, and how bright it is there.

Both steps track points by OpenCV's pyramidal Lucas-Kanade: first on thumbnails, for the shift and
turn of the whole frame, then on half-size previews, for a grid of nodes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from isp import arrays
from isp.burst import exposure
from isp.burst.flow import Flow, regularised
from isp.grid.region import Region
from isp.model.metadata import Noise

THUMBNAIL_SIDE = 320
# In the previews' pixels: the tracker's window, the distance between its nodes, and the side of the
# patches that each choose between global and local motion.
WINDOW, SPACING, PATCH = 15, 8, 4
# Unrelated scenes correlate by less than this, once their slow gradients are taken out.
SAME_SCENE = 0.3
LEAST_OVERLAP = 0.25


class Match(NamedTuple):
    """How a frame relates to the reference."""

    flow: Flow
    exposure: float
    """The frame's exposure over the reference's."""


class Aligner:
    """Aligns frames to one reference. Pictures are linear luma at half size, (rows, columns)."""

    def __init__(self, preview: np.ndarray, denoised: np.ndarray, noise: Noise) -> None:
        """Exposure is measured against `preview`, and motion against `denoised`."""
        self.denoised, self.noise = denoised, noise
        self.shrink = max(2, -(-max(preview.shape) // THUMBNAIL_SIDE))
        self.thumbnail = self._thumbnail(preview)
        shot, read = (float(term.mean()) for term in noise)
        self.offset = 0.002 + 2 * read**0.5 + 2 * shot
        self.brightest = max(float(np.quantile(self.thumbnail, 0.999)) * 1.2, self.offset)
        self._template: _Template | None = None

    def match(self, preview: np.ndarray, noise: Noise, stated_exposure: float) -> Match | None:
        """Align a frame's preview. None if it shows another scene."""
        thumbnail, size = self._thumbnail(preview), self.thumbnail.shape[::-1]
        ratio = exposure.rough_ratio(thumbnail, self.thumbnail, stated_exposure)
        pose = _pose(self._encoded(self.thumbnail, ratio), self._encoded(thumbnail / ratio, ratio))
        thumbnail = _warped(thumbnail, pose)
        shared = _inside(_points(thumbnail.shape), pose, size, 0)
        if shared.mean() < LEAST_OVERLAP:
            return None
        ratio = exposure.aligned_ratio(thumbnail, self.thumbnail, shared, stated_exposure, ratio)
        own, other = (self._band(p, ratio)[shared] for p in (thumbnail / ratio, self.thumbnail))
        if own @ other <= SAME_SCENE * np.sqrt((own @ own) * (other @ other)):
            # Frames of nothing but noise do not correlate either, and give no measure of exposure.
            ratio = stated_exposure
            apart = self._band(thumbnail / ratio, ratio) - self._band(self.thumbnail, ratio)
            if np.mean(apart[shared] ** 2) > 4 * self._band_variance(noise, ratio) + 1e-6:
                return None
        return Match(self._flow(preview, _enlarged(pose, self.shrink), ratio), ratio)

    def _flow(self, preview: np.ndarray, pose: np.ndarray, ratio: float) -> Flow:
        if self._template is None or self._template.top != self._top(ratio):
            self._template = _Template.of(self._encoded(self.denoised, ratio), self._top(ratio))
        picture, nodes, structure, _ = self._template
        moving = self._encoded(_warped(preview, pose) / np.float32(ratio), ratio)
        size, margin = preview.shape[::-1], WINDOW // 2
        usable = _inside(nodes, pose, size, margin) & _inside(nodes, np.eye(2, 3), size, margin)
        shifts = np.zeros(nodes.shape, np.float32)
        if usable.any():
            found, tracked = _tracked(picture, moving, nodes[usable], levels=2)
            shifts[usable] = (found - nodes[usable]) * tracked[:, None]
            usable[usable] = tracked
        whole, local = regularised(shifts, structure * usable[..., None, None])
        shifts = _better_fitting(picture, moving, whole, local)
        centres = _points(shifts.shape[:2]) * PATCH + (PATCH - 1) / 2
        moved = cv2.transform(centres + shifts, pose)
        return Flow(2 * (moved - centres), 2 * PATCH, PATCH - 0.5)

    def _band(self, thumbnail: np.ndarray, ratio: float) -> np.ndarray:
        """A thumbnail's square root, without its slow gradients."""
        root = np.sqrt(thumbnail.clip(-self.offset / 2, self._top(ratio)) + self.offset)
        return np.asarray(root - cv2.GaussianBlur(root, (0, 0), 6))

    def _band_variance(self, noise: Noise, ratio: float) -> float:
        """The variance that noise gives the difference of a frame's band from the reference's."""
        level = self.thumbnail.clip(0, self._top(ratio))
        variance = sum(
            (terms.shot.mean() * level * gain + terms.read.mean()) / gain**2
            for terms, gain in ((noise, ratio), (self.noise, 1))
        )
        return float(np.mean(variance / (4 * (level + self.offset))) / (2 * self.shrink) ** 2)

    def _thumbnail(self, preview: np.ndarray) -> np.ndarray:
        rows, columns = (max(size // self.shrink, 1) for size in preview.shape)
        whole = preview[: rows * self.shrink, : columns * self.shrink]
        return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)

    def _top(self, ratio: float) -> float:
        """The luma up to which a frame of this exposure and the reference show the same."""
        if abs(np.log2(ratio)) < 0.3:
            return self.brightest
        return min(self.brightest, exposure.UNCLIPPED / max(ratio, 1))

    def _encoded(self, luma: np.ndarray, ratio: float) -> np.ndarray:
        """Bytes in which noise is about even, smoothed so that they interpolate well."""
        top = self._top(ratio)
        smooth = cv2.GaussianBlur(luma.clip(None, top), (5, 5), 0.8)
        root = cv2.sqrt(np.maximum(smooth + np.float32(self.offset), 0, out=smooth))
        low, high = np.sqrt([0.8 * self.offset, top + self.offset])
        return np.asarray(arrays.quantise(root, 255 / (high - low), 8, low))


class _Template(NamedTuple):
    """The reference's picture, its nodes as (x, y), and the structure tensor around each."""

    picture: np.ndarray
    nodes: np.ndarray
    structure: np.ndarray
    top: float

    @classmethod
    def of(cls, picture: np.ndarray, top: float) -> _Template:
        lines = [np.arange(0, size + SPACING, SPACING) for size in picture.shape]
        nodes = np.stack(np.meshgrid(*lines[::-1]), -1).astype(np.float32)
        at = np.ix_(*(line.clip(0, size - 1) for line, size in zip(lines, picture.shape)))
        across, down = cv2.spatialGradient(picture)
        xx, xy, yy = (
            cv2.blur(cv2.multiply(a, b, dtype=cv2.CV_32F), (WINDOW, WINDOW))[at]
            for a, b in ((across, across), (across, down), (down, down))
        )
        structure = np.stack([xx, xy, xy, yy], -1).reshape(*xx.shape, 2, 2)
        return cls(picture, nodes, structure, top)


def _pose(reference: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """The shift, turn and scale that most corners agree on, as a 2x3 matrix on (x, y)."""
    corners = cv2.goodFeaturesToTrack(reference, 150, 0.001, max(reference.shape) / 24)
    if corners is None:
        return np.eye(2, 3)
    corners, best = corners.reshape(-1, 2), np.eye(2, 3)
    most = max(3, len(corners) / 10)
    # Phase correlation finds a shift that is beyond the tracker's reach, but a turn misleads it.
    window = cv2.createHanningWindow(reference.shape[::-1], cv2.CV_32F)
    far, _ = cv2.phaseCorrelate(reference.astype(np.float32), moving.astype(np.float32), window)
    for shift in (0, 0), far:
        found, tracked = _tracked(reference, moving, corners, 4, shift)
        if tracked.sum() > most:
            pose, agreeing = cv2.estimateAffinePartial2D(
                corners[tracked], found[tracked], ransacReprojThreshold=1
            )
            if pose is not None and agreeing.sum() > most:
                best, most = np.asarray(pose, float), agreeing.sum()
        if most > len(corners) / 2:
            break
    return best


def _better_fitting(
    reference: np.ndarray, moving: np.ndarray, whole: np.ndarray, local: np.ndarray
) -> np.ndarray:
    """For each patch, the `local` shift of the nodes, unless the `whole` frame's fits better.

    Nodes lie too far apart to follow the outline of what moves.
    """
    patches = Region.whole((-(-len(reference) // PATCH), -(-reference.shape[1] // PATCH)))
    at_patches = [
        np.dstack(Flow(nodes, SPACING / PATCH, 0.5 / PATCH - 0.5).at(patches))
        for nodes in (whole, local)
    ]
    if abs(local - whole).max() < 0.1:
        return at_patches[1]
    height, width = reference.shape
    errors = []
    for nodes in whole, local:
        places = Flow(nodes + _points(nodes.shape[:2]) * SPACING, SPACING, 0)
        x, y = places.at(Region.whole((height, width)))
        apart = cv2.absdiff(reference, cv2.remap(moving, x, y, cv2.INTER_LINEAR))
        around = cv2.boxFilter(apart, cv2.CV_16U, (3 * PATCH, 3 * PATCH), normalize=False)
        errors.append(cv2.resize(around, patches.shape[::-1], None, 0, 0, cv2.INTER_NEAREST_EXACT))
    return np.where((errors[1] > 1.1 * errors[0])[..., None], *at_patches)


def _points(shape: tuple[int, ...]) -> np.ndarray:
    """The (x, y) of each pixel, shaped (rows, columns, 2)."""
    return np.dstack(list(np.indices(shape, np.float32)[::-1]))


def _tracked(
    reference: np.ndarray,
    moving: np.ndarray,
    points: np.ndarray,
    levels: int,
    guess: Sequence[float] = (0, 0),
) -> tuple[np.ndarray, np.ndarray]:
    """Where each (x, y) of the reference lies in `moving`, and whether it was found."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.01)
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        reference,
        moving,
        points,
        points + np.array(guess, np.float32),
        winSize=(WINDOW, WINDOW),
        maxLevel=levels,
        criteria=stop,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-6,
    )
    return found.reshape(-1, 2), status.ravel() > 0


def _warped(picture: np.ndarray, pose: np.ndarray) -> np.ndarray:
    # OpenCV's cubic kernel would misplace smooth detail by a twentieth of a pixel.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, pose, picture.shape[::-1], None, flags, cv2.BORDER_REPLICATE)


def _inside(points: np.ndarray, pose: np.ndarray, size: tuple[int, ...], margin: int) -> np.ndarray:
    moved = points @ pose[:, :2].T + pose[:, 2]
    return np.asarray(((moved > margin - 0.5) & (moved < np.subtract(size, margin + 0.5))).all(-1))


def _enlarged(pose: np.ndarray, factor: int) -> np.ndarray:
    """The same motion in a picture that is `factor` times as large."""
    centre = np.full(2, (factor - 1) / 2)
    return np.column_stack([pose[:, :2], factor * pose[:, 2] + centre - pose[:, :2] @ centre])
