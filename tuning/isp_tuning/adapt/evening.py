"""Takes out of a mosaic the pattern that unequal photosites lay over it.

As in KLAP-M (Lee et al. 2023), the reference is the binned frame, in which such flaws average out.
But that is blurred, and a network that copies it loses its detail. So only the part of each
site's difference from it is removed that persists from period to period, which detail does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp.grid.region import Region

# Differences are relative to the level plus this, so that black has no infinite ones.
DARK = 0.01
# The deviations, in periods, of the windows in which a pattern must persist.
WINDOWS = (8, 2.5)
# A pattern counts once its power is this many times what detail and noise would give.
SIGNIFICANT = 5
# The two halves of a capture are alternate ones of so many bands.
BANDS = 12


def evened(mosaics: Sequence[Floats], cfa: CFA) -> list[Floats]:
    """Each linear mosaic of one capture, (rows, columns) in whole periods, without the pattern.

    What depends on the colour and the level alone is fitted on all of them together.
    """
    parts, results = [_Sites.of(mosaic, cfa) for mosaic in mosaics], list[Floats]()
    shared = _fit(parts)
    for mosaic, part in zip(mosaics, parts):
        pattern = np.einsum("yxsf,sf->yxs", part.features, shared)
        for window in WINDOWS:
            pattern += _persistent(part.excess - pattern, window)
        gains = _as_mosaic(pattern.clip(-0.8, 4), cfa)
        results.append(((mosaic - DARK * gains) / (1 + gains)).astype(np.float32))
    return results


def anchored(even: Floats, given: Floats, cfa: CFA, white: Floats) -> Floats:
    """`even` with the local colour of `given`, and with its samples where they are clipped.

    `white` is where each colour clips. A network would learn a cast, or a grid in highlights.
    """
    masks = Region.whole(given.shape).grid.repeat(cfa.masks)
    even = even + (_binned(given - even, masks, cfa) * masks).sum(2)
    clipped = (given >= 0.97 * (masks @ white)).astype(np.uint8)
    return np.where(cv2.dilate(clipped, np.ones(np.add(cfa.period, 1), np.uint8)), given, even)


@dataclass(frozen=True)
class _Sites:
    """A mosaic beside its binned frame, by the row and column of each period and then by site."""

    excess: Floats
    """Of each sample over the binned frame, relative to that."""
    features: Floats
    """What a flaw may depend on: a gain, an offset, a bent response, and the other colours."""

    @classmethod
    def of(cls, mosaic: Floats, cfa: CFA) -> _Sites:
        masks = Region.whole(mosaic.shape).grid.repeat(cfa.masks)
        binned = _binned(mosaic, masks, cfa)
        own = (binned * masks).sum(2)
        level = own.clip(0) + DARK
        excess = _by_site((mosaic - own) / level, cfa)
        # What all sites of a colour share is the scene's curvature.
        shares = cfa.masks.reshape(-1, 3)
        excess -= excess @ (shares / shares.sum(0)) @ shares.T
        others = (binned[..., colour] / level for colour in range(3))
        features = [*others, DARK / level, np.sqrt(level), level]
        return cls(excess, np.stack([_by_site(plane, cfa) for plane in features], 3))


def _fit(parts: Sequence[_Sites]) -> Floats:
    """Each site's weights for the features, (sites, features), by weighted least squares.

    They are 0 unless two halves of the capture agree on the pattern, as they do on a sensor's
    flaws and do not on what a fit takes from the scene.
    """
    roughness = np.concatenate([_roughness(part.excess).ravel() for part in parts])
    # Clipped parts are smooth, but show nothing of the photosites.
    shows = roughness > np.median(roughness) / 100
    # Detail does not only scatter the fit but biases it, so it weighs less than its variance says.
    root = (shows / (roughness + np.quantile(roughness[shows], 0.2) / 2))[:, None]
    features = np.concatenate([p.features.reshape(-1, *p.features.shape[2:]) for p in parts])
    excess = np.concatenate([p.excess.reshape(-1, p.excess.shape[2]) for p in parts])

    def fitted(cells: np.ndarray | slice) -> Floats:
        given, wanted = features[cells] * root[cells, None], excess[cells] * root[cells]
        sites = range(excess.shape[1])
        return np.array([np.linalg.lstsq(given[:, site], wanted[:, site])[0] for site in sites])

    half = np.arange(len(excess)) * BANDS // len(excess) % 2 == 0
    first, second = (np.einsum("nsf,sf->ns", features, fitted(h)) for h in (half, ~half))
    agreed, disputed = (np.median(np.square(first + s * second).mean(1)) for s in (1, -1))
    return np.asarray(fitted(slice(None)) * (agreed > SIGNIFICANT * disputed))


def _persistent(excess: Floats, window: float) -> Floats:
    """The local mean of each site's excess, where it is more than chance would leave."""
    weights = 1 / _roughness(excess)
    total = _around(weights, window)
    mean = np.dstack([_around(plane * weights, window) for plane in np.moveaxis(excess, 2, 0)])
    mean /= total[..., None]
    chance = 1 / (4 * np.pi * window**2 * total)
    power = np.square(mean).mean(2) + 1e-12
    return np.asarray(mean * (1 - SIGNIFICANT * chance / power).clip(0)[..., None])


def _roughness(excess: Floats) -> Floats:
    """The variance from period to period, along the axis where it is greater."""
    steps = [np.square(np.diff(excess, axis=axis)).mean(2) / 2 for axis in (0, 1)]
    down = np.maximum(np.pad(steps[0], ((1, 0), (0, 0))), np.pad(steps[0], ((0, 1), (0, 0))))
    across = np.maximum(np.pad(steps[1], ((0, 0), (1, 0))), np.pad(steps[1], ((0, 0), (0, 1))))
    return np.asarray(_around(np.maximum(down, across), 0.7) + 1e-8)


def _around(plane: Floats, deviation: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), deviation))


def _binned(mosaic: Floats, masks: Floats, cfa: CFA) -> Floats:
    """Each colour's local mean, at every site."""
    return _smooth(mosaic[..., None] * masks, cfa) / _smooth(masks, cfa)


def _smooth(planes: Floats, cfa: CFA) -> Floats:
    """By a triangle, which weighs every site of the period alike."""
    boxes = (np.ones(side, np.float32) for side in cfa.period)
    down, across = (np.convolve(box, box) for box in boxes)
    return np.asarray(cv2.sepFilter2D(planes, -1, across, down, borderType=cv2.BORDER_CONSTANT))


def _by_site(plane: Floats, cfa: CFA) -> Floats:
    height, width = cfa.period
    cells = plane.reshape(len(plane) // height, height, -1, width).swapaxes(1, 2)
    return cells.reshape(*cells.shape[:2], -1)


def _as_mosaic(sites: Floats, cfa: CFA) -> Floats:
    cells = sites.reshape(*sites.shape[:2], *cfa.period).swapaxes(1, 2)
    return cells.reshape(len(sites) * cfa.period[0], -1)
