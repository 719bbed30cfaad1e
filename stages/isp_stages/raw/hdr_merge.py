from math import lcm

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.config.values import GainTile
from isp.engine.stage import Stage
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.fields import Periodic, Product
from isp.grid.region import Grid, Region
from isp.model.metadata import Domain, Metadata, Noise
from isp.ops import Gain, Neighbourhood, Op
from isp_stages.compander import Compander
from isp_stages.demosaic import kriging
from isp_stages.demosaic.fill import Fill
from isp_stages.demosaic.lmmse import CellFilter

# Shares of the white level between which a sample comes to count as clipped.
ONSET, CLIPPED = 0.8, 0.93
# In companded values, what interpolation gets wrong in a still scene.
STILL = 0.008
MOST_EXPOSURES = 16
# The side of the square in which the CFA and the exposures repeat together.
LARGEST_CELL = 24


class HdrMerge(Stage):
    """Merges photosites of different exposures at full resolution.

    Where a longer exposure clips, or the scene moved, the shorter ones stand in. The shortest one's
    white becomes 1, and BaselineExposure restores the brightness of the longest.
    """

    name = "hdr_merge"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"

    exposures: GainTile | None = None
    """Rows of a tile of relative exposures, as [[4, 1], [1, 4]]. Default: the camera file's."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return meta.replace(exposures=np.array(self.exposures)) if self.exposures else meta

    def ops(self, meta: Metadata) -> list[Op]:
        ratios = self._ratios(meta)
        if ratios is None or meta.cfa is None:
            return []
        if len(np.unique(ratios)) > MOST_EXPOSURES:
            raise SettingsError(
                f"exposures: more than the limit of {MOST_EXPOSURES} different ones"
            )
        if not exposures_fit(meta.cfa, ratios):
            hint = "" if meta.sensor.cfa_source == "user" else ". If that is wrong, give --cfa"
            raise SettingsError(
                "exposures: the tile must fit the CFA's, and give each colour the shortest "
                f"exposure. The CFA is {meta.describe_cfa()}{hint}"
            )
        longer = [
            ShortExposureFill(meta, meta.cfa, ratios, float(ratio))
            for ratio in np.unique(ratios)[1:]
        ]
        # What a bad sample holds would pass for motion, and spread to the longer exposures.
        bad = meta.sensor.bad_sites(meta.shape)
        filling = [Fill(meta.cfa, bad)] if bad and longer else []
        return [Gain(Periodic(ratios[..., None]), divide=True), *filling, *longer]

    def after(self, meta: Metadata) -> Metadata:
        if (ratios := self._ratios(meta)) is None:
            return meta
        noise = meta.noise and Noise(
            meta.noise.shot * (1 / ratios).mean(), meta.noise.read * (ratios**-2).mean()
        )
        stops = meta.capture.baseline_exposure + float(np.log2(ratios.max()))
        return meta.replace(exposures=None, noise=noise, baseline_exposure=stops)

    def _ratios(self, meta: Metadata) -> Floats | None:
        tile = self.describe_input(meta).sensor.exposures
        return None if tile is None or meta.cfa is None else (tile / tile.min()).astype(np.float32)


def exposures_fit(cfa: CFA, exposures: Floats) -> bool:
    """Whether a tile of exposures can be merged under this CFA."""
    side = lcm(*cfa.period, *exposures.shape)
    if side > LARGEST_CELL:
        return bool(exposures.min() == exposures.max())
    cell = Region.whole((side, side)).grid
    return len(set(cell.repeat(cfa.tile)[cell.repeat(exposures) == exposures.min()])) == 3


class ShortExposureFill(Neighbourhood):
    """For the sites of one exposure, an estimate from all shorter ones where their own fails."""

    def __init__(self, meta: Metadata, cfa: CFA, ratios: Floats, ratio: float) -> None:
        self.meta, self.ratio = meta, ratio
        self.own = Periodic((ratios == ratio)[..., None].astype(np.float32))
        neutral = meta.capture.neutral_or_grey
        # Photosites that are yet to be evened out would pass for motion too.
        gains = meta.per_colour(neutral.max() / neutral), meta.sensor.block_gains
        self.balance = Product(each for each in gains if each)
        self.estimate = _estimator(cfa, ratios, ratio)
        self.step, self.compander = self.estimate.step, Compander()
        # Beyond the frame's edge each site must keep its exposure as well as its colour.
        cell = Region.whole(self.step).grid
        self.sites = cell.repeat(cfa.tile) + 3 * cell.repeat(
            np.searchsorted(np.unique(ratios), ratios)
        )
        self.window = np.convolve(
            [0.5, 0.5], np.ones(max(cfa.period) // 2 * 2) / (max(cfa.period) // 2 * 2)
        )
        self.reach = len(self.window) // 2
        # The estimate covers whole cells, of which the comparison needs some around the output.
        self.margin = self.estimate.margin + -(-3 * self.reach // self.step[0]) * self.step[0]

    def filter(self, pixels: Array, grid: Grid) -> Array:
        inside = slice(self.estimate.margin, -self.estimate.margin)
        balance = self.balance.at(grid, pixels)
        encoded = self.compander.encode(pixels * balance)
        estimate = self.estimate.filter(encoded, grid)
        grid = Grid(*(line[inside] for line in grid))
        pixels, encoded, balance = (
            values[..., inside, inside, :] for values in (pixels, encoded, balance)
        )
        own = self.own.at(grid, pixels)
        clipped = arrays.ramp(pixels, ONSET / self.ratio, CLIPPED / self.ratio)
        usual = self.compander.deviation(estimate, grid, self.meta)
        usual = arrays.scaled(usual, 2 / self.reach, STILL, in_place=True)
        apart = arrays.quotient(encoded - estimate, usual, in_place=True)
        apart = arrays.product(apart, own - own * clipped, in_place=True)
        # Interpolation errs both ways within a period. Motion errs one way.
        apart = abs(arrays.blur(apart, self.window))
        density = float(self.own.tile.mean())
        moved = arrays.ramp(arrays.greatest_around(apart, 2 * self.reach), density, 2 * density)
        share = arrays.smoothstep(arrays.maximum(clipped, moved, in_place=True))
        change = arrays.quotient(self.compander.decode(estimate), balance, in_place=True) - pixels
        return arrays.product(change, share * own, in_place=True) + pixels


def _estimator(cfa: CFA, ratios: Floats, ratio: float) -> CellFilter:
    """Estimates the sites of one exposure from the shorter ones, and gives 0 at all others."""
    cell, margin = lcm(*cfa.period, *ratios.shape), max(cfa.block or 3, 2) + 2
    window = Region.whole((cell, cell)).grown(margin)
    sites = kriging.samples(cfa, *[range(-margin, cell + margin)] * 2)
    shorter = window.grid.repeat(ratios).ravel() < ratio
    own = Region.whole((cell, cell)).grid.repeat(ratios).ravel() == ratio
    filters = np.zeros((own.sum(), len(sites)), np.float32)
    wanted = kriging.samples(cfa, range(cell), range(cell))[own]
    filters[:, shorter] = kriging.solve(sites[shorter], wanted)
    return CellFilter(cfa, cell, filters.T.copy(), np.eye(len(own), dtype=np.float32)[own])
