"""Keeps the training loop supplied with examples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from isp.config.camera import Camera
from isp.grid.cfa import CFA
from isp_stages.demosaic.unified.architecture import Architecture
from isp_tuning.train.batch import Batch
from isp_tuning.train.conditions import Conditions, draw_missing
from isp_tuning.train.crops import Crops
from isp_tuning.train.examples import examples
from isp_tuning.train.recipe import Recipe

# So many that a step seldom meets a crop twice, nor two that were photographed alike.
POOLED_BATCHES = 96


@dataclass
class Draws(Dataset[Batch]):
    """A fresh batch for each step. The CFAs take turns."""

    recipe: Recipe
    shape: Architecture
    turns: list[CFA]
    crops: Crops
    camera: Camera
    rank: int

    def cfa(self, step: int) -> CFA:
        return self.turns[step % len(self.turns)]

    def due(self, step: int) -> bool:
        """Whether this step takes a fresh batch."""
        return step // len(self.turns) % self.recipe.reuse == 0

    def __getitem__(self, step: int) -> Batch:
        recipe, cfa = self.recipe, self.cfa(step)
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([recipe.seed, step, self.rank])
        radius = self.shape.filter_radius(cfa)
        size = recipe.crop + -recipe.crop % self.shape.step(cfa) + 2 * radius
        plain = int(recipe.batch * recipe.mix.srgb + rng.random())
        groups = []
        for number, raw in (plain, False), (recipe.batch - plain, True):
            if number:
                crops = self.crops.draw(rng, number, size, raw)
                how = Conditions.draw(rng, recipe.mix, cfa, self.camera) if raw else Conditions()
                missing = draw_missing(rng, recipe.mix, cfa, radius, size, self.camera)
                groups.append(examples(crops, cfa, radius, replace(how, missing=missing)))
        return Batch.joined(groups)

    def ahead(self, start: int, workers: int) -> Iterator[Batch]:
        """The batches that are due from a step on, drawn by so many other processes."""
        steps = filter(self.due, count(start))
        return iter(
            DataLoader(self, None, sampler=steps, num_workers=workers, pin_memory=workers > 0)
        )


class Pool:
    """The latest batches of one CFA, on the device that trains and always at the same address."""

    def __init__(self, first: Batch, reused: bool, device: torch.device) -> None:
        self.size, self.batches = len(first.truth), POOLED_BATCHES if reused else 1
        self.tensors = [
            torch.empty(self.batches, *tensor.shape, dtype=tensor.dtype, device=device)
            for tensor in first
        ]
        self.added, self.held = 0, torch.zeros((), device=device)
        self.add(first)

    def add(self, batch: Batch) -> None:
        for own, tensor in zip(self.tensors, batch):
            own[self.added % self.batches].copy_(tensor, non_blocking=True)
        self.added += 1
        self.held.fill_(min(self.added, self.batches) * self.size)

    def sample(self) -> Batch:
        if self.batches == 1:
            return Batch(*(own[0] for own in self.tensors))
        chosen = (torch.rand(self.size, device=self.held.device) * self.held).long()
        return Batch(*(own.flatten(0, 1)[chosen] for own in self.tensors))
