from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr

from isp.arrays import Array, Floats, gather
from isp.config.camera import CrosstalkTerms
from isp.config.values import Leaks, LeakShare
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Region, Shape
from isp.model.flaws import Leak
from isp.model.metadata import Domain, Metadata
from isp.ops import Neighbourhood, Op
from isp_stages.demosaic import kriging
from isp_stages.estimation import leak
from isp_stages.estimation.clipping import clip_levels
from isp_stages.estimation.sites import nodes, responses
from isp_stages.estimation.statistics import sensor_colours
from isp_stages.raw.binning import block_means
from isp_stages.raw.saturation import Saturation
from isp_stages.raw.varying_filter import VaryingFilter, cell_side, filling, has_cell, rough_balance


class Crosstalk(Stage):
    """Undoes the leak of light between photosites, which shows as a grid in coloured areas.

    The mean of each colour stays as it is, since the camera's colour matrix allows for the leak.
    """

    name = "crosstalk"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"
    constant = True

    leak: Leaks | None = None
    """The share of a photosite's light that comes through each neighbour's filter: one value, or
    one for those above and below and one for those beside. Default: the camera file's. With no
    parameter given, and no `block_gains` in the camera file, it is measured."""
    slant: LeakShare | None = None
    """At the frame's corners, so much more from the centre's side, and less from the other.
    Default: as for `leak`."""
    share: float = Field(default=0, ge=0, le=0.9999)
    """How much of each sample's charge was spread evenly over its block, which softens detail."""

    _clip: list[float] = PrivateAttr([1, 1, 1])

    def describe_input(self, meta: Metadata) -> Metadata:
        return meta.replace(crosstalk=terms) if any(terms := self._terms()) else meta

    def resolve(self, plan: Plan) -> Self:
        stage = self._with_terms(plan).model_copy()
        if any(stage._terms()):
            stage._clip = clip_levels(sensor_colours(plan))
        return stage

    def _with_terms(self, plan: Plan) -> Self:
        meta = plan.meta
        if self.leak is not None or self.slant is not None or meta.cfa is None:
            return self
        known = meta.flaws.crosstalk
        # Calibrated gains hold the pattern that the leak left in their flat field.
        if not (known or self.share or meta.sensor.block_gains or meta.geometry.reframed):
            known = _measured(plan, meta.cfa)
        down, across, slant = known or (0, 0, 0)
        return self.replace(leak=(down, across), slant=slant)

    def ops(self, meta: Metadata) -> list[Op]:
        return self._within_blocks(meta, 1 / (1 - self.share)) + self._across_colours(meta, True)

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        return self._across_colours(meta, False) + self._within_blocks(meta, 1 - self.share)

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(crosstalk=None) if any(self._terms()) else meta

    def summary(self, source: Metadata) -> str:
        down, across, slant = terms = self._terms()
        return f"crosstalk {down:.1%} down, {across:.1%} across, {slant:.1%} slant" * any(terms)

    def _terms(self) -> Leak:
        return CrosstalkTerms(leak=self.leak or 0, slant=self.slant or 0).model()

    def _within_blocks(self, meta: Metadata, factor: float) -> list[Op]:
        in_blocks = self.share and meta.cfa and (meta.cfa.block or 1) > 1
        return [BlockContrast(meta.cfa, factor)] if in_blocks and meta.cfa else []

    def _across_colours(self, meta: Metadata, undo: bool) -> list[Op]:
        cfa, terms = meta.cfa, self._terms()
        if cfa is None or not any(terms):
            return []
        if terms.slant:
            meta.check_in_place(self.name)
        weights = _filters(cfa, terms, nodes(meta.shape, 2), rough_balance(meta), undo)
        if not undo:
            return [VaryingFilter(cfa, meta.shape, weights)]
        saturation = Saturation.of(meta, self._clip)
        return [*filling(meta), LeakRemoval(cfa, meta.shape, weights, saturation)]


def _measured(plan: Plan, cfa: CFA) -> Leak | None:
    if not has_cell(cfa) or not leak.measure(responses(plan.lattice(), plan.meta), cfa):
        return None
    return leak.measure(responses(plan.finer_lattice(), plan.meta), cfa)


def _filters(cfa: CFA, terms: Leak, places: Floats, balance: Floats, undo: bool) -> Floats:
    """The nodes of the filter that adds the leak's pattern, or takes it away."""
    cell, margin = cell_side(cfa), min(cfa.block or 2, 3)
    window = range(-margin, cell + margin)
    # Each colour at each site, from the unbalanced samples around.
    colours = kriging.cell_filters(cfa, cell, margin).reshape(cell**2, 3, -1)
    colours = colours * balance[kriging.samples(cfa, window, window)[:, 2]] / balance[:, None]
    sites, excess = np.arange(cfa.tile.size).reshape(cfa.period), leak.excess(cfa, terms, places)
    inside, around = (
        excess[..., Region.whole((cell, cell)).grown(reach).grid.repeat(sites).ravel(), :]
        for reach in (0, margin)
    )
    adding = np.einsum("yxsc,scw->yxws", inside, colours)
    if not undo:
        return np.asarray(adding)
    # The colours come from samples that hold the pattern, so its effect on them is put back.
    return np.asarray(np.einsum("yxsc,scw->yxws", adding.mT @ around - inside, colours))


class LeakRemoval(VaryingFilter):
    """Leaves clipped samples as they are, since they hold no pattern."""

    def __init__(self, cfa: CFA, shape: Shape, nodes: Floats, saturation: Saturation) -> None:
        super().__init__(cfa, shape, nodes)
        self.saturation = saturation

    def filter(self, pixels: Array, grid: Grid) -> Array:
        result, inside = super().filter(pixels, grid), slice(self.margin, -self.margin)
        part = self.saturation.part(
            pixels[..., inside, inside, :], Grid(*(line[inside] for line in grid))
        )
        if part is None:
            return result
        filtered = gather(result, part.rows, part.columns)
        return part.put(filtered + part.clipped * (part.pixels - filtered), result)


class BlockContrast(Neighbourhood):
    """Scales each sample's difference from the mean of its block."""

    def __init__(self, cfa: CFA, factor: float) -> None:
        self.cfa, self.factor = cfa, factor
        self.step, self.origin = (cfa.block or 1,) * 2, cfa.offset

    def filter(self, pixels: Array, grid: Grid) -> Array:
        means = block_means(pixels, self.step[0])
        return means + (pixels - means) * self.factor
