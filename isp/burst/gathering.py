"""Gathers the samples of each frame on the pixels of the reference frame.

A pixel takes the nearest sample of each frame, whatever its colour, so no measured value is ever
interpolated. What is averaged is the sample's difference from a guide, the developed reference,
at the sample's exact place. That makes up for the fraction of a pixel by which it is off.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from isp import arrays
from isp.burst import motion
from isp.burst.flow import Flow
from isp.burst.frames import LUMA
from isp.burst.motion import CELL
from isp.engine.devices import cores, own_threads
from isp.engine.executor import TILE_STEP, Executor
from isp.grid.fields import Product
from isp.grid.region import Grid, Region
from isp.model.burst import SAMPLE_SPREAD, BurstSamples, merged_share
from isp.model.frame import Frame
from isp.model.metadata import Metadata, Noise

TILE = 22 * TILE_STEP
NO_SAMPLE = 255
# The share of the clip level from which a sample may be clipped.
NEAR_CLIP = 0.92
# Exposures that differ by less than this factor clip alike.
SAME_EXPOSURE = 1.2
# Half floats end at 65504.
GREATEST_WEIGHT = 256


class Aligned(NamedTuple):
    """A corrected frame, and how it relates to the reference."""

    frame: Frame
    flow: Flow | None
    """None for the reference itself."""
    exposure: float
    noise: Noise


class Gatherer:
    """Holds the running means of a burst. Its memory does not depend on the number of frames."""

    def __init__(self, developed: Executor, meta: Metadata, clip: np.ndarray) -> None:
        """`developed` gives the reference's RGB. `clip` is the level at which each colour clips."""
        guide = np.empty((3 if meta.cfa else meta.channels, *meta.shape), np.float16)
        self.meta, self.clip = meta, clip[: len(guide), None, None].astype(np.float32)
        self.samples = BurstSamples(guide, *(np.zeros(guide.shape, np.float16) for _ in range(2)))
        self.shortest = 1.0
        """The exposure of the frame that the guide's highlights come from."""
        self._whole = Region.whole(meta.shape)
        cells = (len(guide), *(-(-size // CELL) for size in meta.shape))
        self._level, self._detail = np.empty(cells, np.float32), np.empty(cells, np.float32)
        self._each_tile(partial(self._start_guide, developed))
        self._each_tile(self._describe_guide)

    def guide_luma(self) -> np.ndarray:
        """The guide's luma at half size, shaped (rows, columns)."""
        guide, (height, width) = self.samples.guide, self.meta.shape
        luma = np.zeros((height // 2, width // 2), np.float32)
        for plane, share in zip(guide, LUMA if len(guide) == 3 else [1]):
            even = arrays.from_half(plane[None, : 2 * len(luma), : width // 2 * 2])[0]
            luma += share * arrays.halved(even)[..., 0]
        return luma

    def add(self, frame: Aligned) -> None:
        """Average a frame's samples in, wherever they agree with the guide."""
        self._each_tile(partial(self._add, frame))

    def extend_range(self, frame: Aligned, developed: Callable[[], Executor]) -> None:
        """If the frame is the shortest exposure so far, take the guide's highlights from it."""
        if frame.exposure * SAME_EXPOSURE < self.shortest:
            # All are found before any is made, since each tile looks into its neighbours.
            changes = self._each_tile(partial(self._highlights, frame, developed()))
            for tile, found in changes.items():
                if found is not None:
                    change, kept = found
                    _part(self.samples.weight, tile)[:] *= kept
                    _part(self.samples.residual, tile)[:] -= change
                    _part(self.samples.guide, tile)[:] += change
            self.shortest = frame.exposure
            self._each_tile(self._describe_guide)

    def renew_guide(self, developed: Executor) -> None:
        """Make the RGB of the merged mosaic the guide, wherever several frames went into it."""
        self._each_tile(partial(self._renew_guide, developed))

    def _start_guide(self, developed: Executor, tile: Region) -> None:
        planes = arrays.planar(developed.read(tile))[: len(self.clip), ..., 0]
        _part(self.samples.guide, tile)[:] = arrays.to_half(planes)

    def _renew_guide(self, developed: Executor, tile: Region) -> None:
        stores = [_part(store, tile) for store in self.samples]
        guide, residual, count = map(arrays.from_half, stores)
        change = arrays.planar(developed.read(tile))[..., 0] / np.float32(self.shortest) - guide
        change *= merged_share(count.sum(0))
        residual -= [cv2.sepFilter2D(plane, -1, SAMPLE_SPREAD, SAMPLE_SPREAD) for plane in change]
        stores[0][:] = arrays.to_half(guide + change)
        stores[1][:] = arrays.to_half(residual * (count > 0))

    def _add(self, aligned: Aligned, tile: Region) -> None:
        region = _cells(tile, motion.MARGIN if aligned.flow else 0)
        layers = self._nearest_samples(aligned, region)
        colours = range(len(self.clip))
        residuals = [layers[colour % len(layers)][0] for colour in colours]
        masks = [cv2.inRange(layers[c % len(layers)][1], (c,), (c,)) for c in colours]
        weight: np.ndarray | None = None
        if aligned.flow:
            own, reference = self._variances(aligned, region)
            period = max(self.meta.cfa.period) if self.meta.cfa else 1
            detail = self._of_cells(self._detail, region) * period
            weight = motion.agreement(residuals, masks, np.maximum(own, reference), detail)
            weight *= (reference.sum(0) / own.sum(0)).clip(0, GREATEST_WEIGHT)
            weight = _part(cv2.resize(weight, region.shape[::-1]), tile, region)
        for layer, (residual, _) in enumerate(layers):
            chosen = {c: _part(masks[c], tile, region) for c in colours[layer :: len(layers)]}
            self._average_in(tile, _part(residual, tile, region), weight, chosen)

    def _average_in(
        self,
        tile: Region,
        residual: np.ndarray,
        weight: np.ndarray | None,
        masks: dict[int, np.ndarray],
    ) -> None:
        """Update each pixel's mean and count for the one colour that its mask gives it."""
        stores = self.samples.residual, self.samples.weight
        planes = [{c: _part(store[c], tile) for c in masks} for store in stores]
        picked = np.zeros((2, *tile.shape), np.float16)
        for own, result in zip(planes, picked):
            for colour, mask in masks.items():
                cv2.copyTo(own[colour], mask, result)
        mean, count = both = arrays.from_half(picked)
        count += 1 if weight is None else weight
        step = (residual - mean) / (count + np.float32(1e-12))
        mean += step if weight is None else step * weight
        for own, result in zip(planes, arrays.to_half(both)):
            for colour, mask in masks.items():
                cv2.copyTo(result, mask, own[colour])

    def _nearest_samples(
        self, aligned: Aligned, region: Region
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each channel of the frame, the residual and the colour of each pixel's sample."""
        frame, flow, exposure, _ = aligned
        across, down = flow.at(region) if flow else np.zeros((2, *region.shape), np.float32)
        whole_across, whole_down = np.rint(across), np.rint(down)
        source = self._reached(region, across, down)
        at = _positions(whole_across, whole_down, region, source)
        (rows, columns), (height, width) = region.grid, self.meta.shape
        # Beyond the reference's edge there is nothing to compare with.
        at[0][(rows < 0) | (rows >= height)] = at[0][:, (columns < 0) | (columns >= width)] = -1
        held = region.grown(4)
        guide = self._guide(held)
        x, y = _positions(whole_across - across, whole_down - down, region, held)
        # A cubic kernel errs by more than the noise of daylight on fine detail.
        kernel = cv2.INTER_LANCZOS4 if flow else cv2.INTER_NEAREST
        layers = []
        for channel, colours in enumerate(_colours(frame.meta, source)):
            values = np.ascontiguousarray(source.cut(frame.pixels)[..., channel])
            limits = self._limits(frame.meta, source, colours)
            if exposure > self.shortest * SAME_EXPOSURE:
                colours[values >= 0.99 * limits] = NO_SAMPLE
            colours = cv2.remap(colours, *at, cv2.INTER_NEAREST, borderValue=(NO_SAMPLE,))
            # With the guide's planes one below another, each pixel interpolates its own colour.
            lines = cv2.scaleAdd(cv2.min(colours, len(guide) - 1).astype("f4"), held.shape[0], y)
            expected = cv2.remap(guide.reshape(-1, held.shape[1]), x, lines, kernel)
            # By the guide, since to drop samples for their own high value would darken the mean.
            ceiling = NEAR_CLIP / max(exposure, self.shortest)
            if expected.max() > ceiling * limits.min():
                colours[expected > ceiling * cv2.remap(limits, *at, cv2.INTER_NEAREST)] = NO_SAMPLE
            samples = cv2.remap(values, *at, cv2.INTER_NEAREST)
            layers.append((cv2.addWeighted(samples, 1 / exposure, expected, -1, 0), colours))
        return layers

    def _highlights(
        self, aligned: Aligned, developed: Executor, tile: Region
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The change that puts the frame's values in place of the guide's clipped ones.

        With it comes the share of their weight that the samples so far keep.
        """
        assert aligned.flow
        region = tile.grown(4)
        old = self._guide(region)
        limit = self.clip * self._shading(self.meta, region) / self.shortest
        clipped = arrays.smoothstep(old / limit, 0.85 * NEAR_CLIP, NEAR_CLIP)
        share = arrays.greatest_around(clipped.max(0)[..., None], 2)[..., 0]
        if not share.any():
            return None
        across, down = aligned.flow.at(region)
        source = self._reached(region, across, down)
        x, y = _positions(across, down, region, source)
        rgb = arrays.remap(developed.read(source), y, x, cubic=True) / np.float32(aligned.exposure)
        new = arrays.planar(rgb)[: len(old), ..., 0]
        # Where the frame shows something else, all that is known is that the highlight was bright.
        apart = (np.minimum(new, limit) - np.minimum(old, limit)) / limit
        moved = arrays.smoothstep(cv2.blur(abs(apart).max(0), (5, 5)), 0.15, 0.3)
        white = self.meta.capture.neutral_or_grey[: len(old), None, None]
        new += moved * (_guessed_highlights(old / white, clipped) * white - new)
        # Where its content is taken though it differs, older samples would show as a grid.
        offset = np.max([abs(cv2.blur(plane, (9, 9))) for plane in apart], 0)
        kept = 1 - share * (1 - moved) * arrays.smoothstep(offset, 0.03, 0.08)
        change, kept = (
            arrays.to_half(_part(planes, tile, region).astype(np.float32))
            for planes in (share * (new - old), kept[None])
        )
        return change, kept

    def _describe_guide(self, tile: Region) -> None:
        region = _cells(tile, CELL)
        guide, cells = self._guide(region), Region(*(edge // CELL for edge in _cells(tile, 0)))
        white = self.meta.capture.neutral_or_grey[: len(guide)]
        _part(self._detail, cells)[:] = motion.fine_detail(guide, white)[:, 1:-1, 1:-1]
        _part(self._level, cells)[:] = [motion.cell_means(plane)[1:-1, 1:-1] for plane in guide]

    def _variances(self, aligned: Aligned, region: Region) -> list[np.ndarray]:
        """The variance of the frame's samples, and of the reference's, in each cell."""
        level = self._of_cells(self._level, region).clip(0)
        shading = self._shading(self.meta, region, CELL)
        found = []
        for noise, exposure in (aligned.noise, aligned.exposure), (self.meta.noise, 1):
            assert noise
            shot, read = (term[: len(level), None, None].astype(np.float32) for term in noise)
            gain = shading / np.float32(exposure)
            # Even without noise, no two frames agree exactly.
            found.append((shot * level + read * gain) * gain + (0.002 * level + 1e-5) ** 2)
        return found

    def _guide(self, region: Region) -> np.ndarray:
        return _extended(self.samples.guide, region, arrays.from_half)

    def _of_cells(self, planes: np.ndarray, region: Region) -> np.ndarray:
        return _extended(planes, Region(*(edge // CELL for edge in region)), np.asarray)

    def _limits(self, meta: Metadata, region: Region, colours: np.ndarray) -> np.ndarray:
        """The level at which each sample of a region clips."""
        table = np.resize(self.clip.ravel(), 256)
        limits = cv2.LUT(colours, table)
        if meta.sensor.applied_shading:
            limits *= Product(meta.sensor.applied_shading).at(region.grid)[..., 0]
        return limits

    def _shading(self, meta: Metadata, region: Region, step: int = 1) -> np.ndarray:
        """The lens shading's gains, shaped to broadcast against (colours, rows, columns)."""
        grid = Grid(*(line[::step] for line in region.grid))
        gains = Product(meta.as_rgb().sensor.applied_shading).at(grid)
        return np.asarray(np.moveaxis(gains, -1, 0)[: len(self.clip)])

    def _reached(self, region: Region, across: np.ndarray, down: np.ndarray) -> Region:
        """The part of a frame that a region's shifts lead to. It is never empty."""
        (left, right), (top, bottom) = (cv2.minMaxLoc(shifts)[:2] for shifts in (across, down))
        edges = np.add(region, [top - 3, left - 3, bottom + 3, right + 3]).astype(int)
        height, width = self.meta.shape
        return Region(*edges.clip([0, 0, 1, 1], [height - 1, width - 1, height, width]).tolist())

    def _each_tile[Result](self, work: Callable[[Region], Result]) -> dict[Region, Result]:
        tiles = list(self._whole.tiles((TILE, TILE)))
        with own_threads(), ThreadPoolExecutor(cores()) as pool:
            return dict(zip(tiles, pool.map(work, tiles)))


def _guessed_highlights(balanced: np.ndarray, clipped: np.ndarray) -> np.ndarray:
    """Raises one clipped colour to the mean of the others, and several to the brightest."""
    unclipped = 1.001 - clipped
    level = (balanced * unclipped).sum(0) / unclipped.sum(0)
    level += arrays.smoothstep(clipped.sum(0), 1, 2) * (balanced.max(0) - level)
    return np.asarray(balanced + clipped * (level - balanced).clip(0))


def _colours(meta: Metadata, region: Region) -> list[np.ndarray]:
    """For each channel of a frame, the colour of each sample in a region."""
    if meta.cfa is None:
        return [np.full(region.shape, channel, np.uint8) for channel in range(meta.channels)]
    colours = region.grid.repeat(meta.cfa.tile.astype(np.uint8))
    if meta.sensor.missing:
        missing = meta.sensor.missing.at(region.grid)[..., 0] > 0
        colours[np.broadcast_to(missing, region.shape)] = NO_SAMPLE
    return [colours]


def _positions(
    across: np.ndarray, down: np.ndarray, region: Region, held: Region
) -> tuple[np.ndarray, np.ndarray]:
    """The x and y in an array that holds `held`, of a region's pixels after their shifts."""
    rows, columns = (line.astype(np.float32) for line in region.moved(-held.top, -held.left).grid)
    return across + columns, down + rows[:, None]


def _cells(region: Region, margin: int) -> Region:
    return region.aligned((CELL, CELL)).grown(margin)


def _part[Planes: np.ndarray](planes: Planes, part: Region, held: Region | None = None) -> Planes:
    """A view of a region in planes shaped (..., rows, columns)."""
    view: Planes = part.cut(planes[..., None], held)[..., 0]
    return view


def _extended(
    planes: np.ndarray, region: Region, convert: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """A region of planes, which are extended where it overhangs them."""
    inside = region.overlap(Region.whole((planes.shape[1], planes.shape[2])))
    values = convert(_part(planes, inside))
    if inside == region:
        return values
    top, left, bottom, right = abs(np.subtract(region, inside))
    return np.pad(values, ((0, 0), (top, bottom), (left, right)), "edge")
