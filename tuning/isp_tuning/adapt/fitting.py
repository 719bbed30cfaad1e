"""Teaches a network to give, from a flawed mosaic, what it gave from the evened one."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from isp_stages.demosaic.unified.layers import COLOURS
from isp_tuning.adapt.examples import Example

BATCH, RATE, WARM_UP = 8, 2e-3, 10
# Of each batch, so many crops are evened ones, which keep the network right where there is no flaw.
EVENED = 2
# One crop in so many is never trained on, and judges the result.
HELD_OUT = 8
# So many crops tell whether there is a flaw to learn.
SAMPLE = 96
EDGE = 2


class Fitting:
    """Changes `network` in place. Its state at the start is its own teacher."""

    def __init__(
        self, network: nn.Module, encoder: str, examples: Sequence[Example], seed: int
    ) -> None:
        self.network, self.encoder = network.train(), encoder
        self.device = next(network.parameters()).device
        self.teacher = deepcopy(network).requires_grad_(False)
        self.signal, self.noise_sigma = (
            torch.from_numpy(np.stack(planes)).to(self.device) for planes in zip(*examples)
        )
        self.rng = np.random.default_rng(seed)
        order = self.rng.permutation(len(examples))
        self.held_out, self.trained = np.split(order, [max(len(order) // HELD_OUT, 1)])
        self.sample = order[:SAMPLE]
        self._targets: dict[int, Tensor] = {}

    @torch.no_grad()
    def error(self, crops: np.ndarray) -> float:
        """The crops' RMS difference from the teacher, in square roots of white.

        It is the upper quartile, since a sensor's flaw shows in many crops, and a grille in the
        scene that has the CFA's own period only in a few.
        """
        batches = np.array_split(crops, -(-len(crops) // BATCH))
        errors = [self._answer(self.network, some, 0) - self._target(some) for some in batches]
        return float(torch.cat(errors).square().mean((1, 2, 3)).sqrt().quantile(0.75))

    def run(self, steps: int) -> Iterator[int]:
        """Yields after each step."""
        optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), fused=True)
        versions = (np.arange(BATCH) < EVENED).astype(int)
        for step in range(steps):
            crops = self.rng.choice(self.trained, BATCH)
            errors = self._answer(self.network, crops, versions) - self._target(crops)
            optimiser.zero_grad()
            torch.autograd.backward((errors.square().mean((1, 2, 3)) + 1e-8).sqrt().mean())
            nn.utils.clip_grad_norm_(self.network.parameters(), 0.05, foreach=True)
            optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / WARM_UP, 1 - step / steps)
            optimiser.step()
            yield step

    def _target(self, crops: np.ndarray) -> Tensor:
        if new := [crop for crop in crops.tolist() if crop not in self._targets]:
            self._targets.update(zip(new, self._answer(self.teacher, np.array(new), 1)))
        return torch.stack([self._targets[crop] for crop in crops.tolist()])

    def _answer(self, network: nn.Module, crops: np.ndarray, versions: np.ndarray | int) -> Tensor:
        planes = (each[crops, versions][:, None] for each in (self.signal, self.noise_sigma))
        packed: Tensor = network(*planes, self.encoder)
        return packed[:, :COLOURS, EDGE:-EDGE, EDGE:-EDGE]
