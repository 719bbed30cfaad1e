"""The motion between two frames: a grid of shifts, each believed as far as its evidence goes."""

from dataclasses import dataclass

import cv2
import numpy as np

from isp.grid.region import Region

# Lengths are in the pixels of the half-size previews. However strong its detail, aliasing keeps
# a node's shift from being known better than this.
LEAST_ERROR = 0.04
# How far the constant, linear and square terms of the global model may be expected to reach.
GLOBAL_TERMS = np.array([8, 3, 3, 0.3, 0.3, 0.3])
# Local motion is looked for in windows of these widths in nodes. The wider ones ignore a node that
# is further off than the second number, or a passing car would drag its surroundings along.
LOCAL_SCALES = ((4, 2.0), (1.3, 3.0), (0.5, np.inf))
# The chi-square from which a shift is more than noise.
SIGNIFICANT = 12


@dataclass(frozen=True)
class Flow:
    """How far each pixel of the reference frame has moved in another frame."""

    nodes: np.ndarray
    """Shaped (rows, columns, 2): across and down, in pixels."""
    spacing: float
    """Pixels from one node to the next."""
    origin: float
    """The row and the column of the first node."""

    def at(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The shifts across and down of each pixel in a region."""
        left, top = region.left - self.origin, region.top - self.origin
        to_nodes = np.array([[1, 0, left], [0, 1, top]]) / self.spacing
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, region.shape[::-1]
        across, down = (
            cv2.warpAffine(plane, to_nodes, size, None, flags, cv2.BORDER_REPLICATE)
            for plane in cv2.split(self.nodes)
        )
        return across, down


def regularised(shifts: np.ndarray, structure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tracked shifts of a grid as one global model, and with what local motion is certain.

    `shifts` is shaped (rows, columns, 2). `structure` holds each node's 2x2 structure tensor, which
    tells in which directions its shift could be measured, and is zero where none was.
    """
    tracked = structure.any((2, 3))
    if not tracked.any():
        return np.zeros_like(shifts), np.zeros_like(shifts)
    # The median drops stray nodes, and keeps the outline of whatever moves by itself.
    median = np.dstack([cv2.medianBlur(plane, 3) for plane in cv2.split(shifts)])
    # Neighbours differ mostly by noise, which gives its strength.
    scatter = _chi_square(shifts - median, structure)[tracked]
    precision = structure / max(1.5 * float(np.median(scatter)), 1e-3)
    precision = precision @ _inverse(np.eye(2) + LEAST_ERROR**2 * precision)
    flow = whole = _global_model(shifts, precision)
    precision /= 1 + (_chi_square(shifts - median, precision) / SIGNIFICANT)[..., None, None] ** 2
    for sigma, reach in LOCAL_SCALES:
        distance = np.square(shifts - flow).sum(-1)[..., None, None] / reach**2
        flow = flow + _local_motion(shifts - flow, precision / (1 + distance) ** 3, sigma)
    return whole.astype(np.float32), flow.astype(np.float32)


def _global_model(shifts: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """A robust fit of a quadratic, which covers perspective and most of a rolling shutter."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in shifts.shape[:2]), indexing="ij")
    basis = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], -1)
    step = max(1, min(shifts.shape[:2]) // 32)
    terms, shifts, precision = (
        a[::step, ::step].reshape(-1, *a.shape[2:]) for a in (basis, shifts, precision)
    )
    products = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
    model = np.zeros((len(GLOBAL_TERMS), 2))
    for tolerance in SIGNIFICANT * np.array([100, 30, 10, 3, 1, 1]):
        misfit = _chi_square(shifts - terms @ model, precision)
        weights = precision / (1 + misfit / tolerance)[:, None, None] ** 2
        normal = (products.T @ weights.reshape(-1, 4)).reshape(6, 6, 2, 2).swapaxes(1, 2)
        normal = normal.reshape(12, 12) + np.diag(GLOBAL_TERMS.repeat(2) ** -2.0)
        model = np.linalg.solve(normal, (terms.T @ _times(weights, shifts)).ravel()).reshape(6, 2)
    return np.asarray(basis @ model)


def _local_motion(shifts: np.ndarray, precision: np.ndarray, sigma: float) -> np.ndarray:
    """The mean shift in a Gaussian window around each node, where it stands out from the noise."""
    taps = cv2.getGaussianKernel(2 * round(2.5 * sigma) + 1, sigma)
    taps = taps / taps.max()

    def summed(values: np.ndarray) -> np.ndarray:
        planes = values.reshape(*values.shape[:2], -1).astype(float)
        sums = cv2.sepFilter2D(planes, -1, taps, taps, borderType=cv2.BORDER_CONSTANT)
        return np.reshape(sums, values.shape)

    total = summed(precision)
    mean = _times(_inverse(total + np.eye(2)), summed(_times(precision, shifts)))
    share = 1 - (SIGNIFICANT / _chi_square(mean, total).clip(SIGNIFICANT)) ** 2
    return np.asarray(mean * share[..., None])


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.asarray(matrices[..., 0] * vectors[..., :1] + matrices[..., 1] * vectors[..., 1:])


def _chi_square(shifts: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return np.asarray((shifts * _times(precision, shifts)).sum(-1))


def _inverse(symmetric: np.ndarray) -> np.ndarray:
    determinant = symmetric[..., 0, 0] * symmetric[..., 1, 1] - symmetric[..., 0, 1] ** 2
    adjugate = symmetric[..., ::-1, ::-1] * np.array([[1, -1], [-1, 1]])
    return np.asarray(adjugate / determinant[..., None, None])
