"""The training loop."""

import os
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from time import monotonic
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, distributed, nn

from isp.atomic import write_whole
from isp.config.camera import Camera
from isp.errors import InputError, SettingsError
from isp.grid.cfa import BLOCKS, CFA
from isp.io.decoding import decoding
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import encoder_name, standard
from isp_stages.demosaic.unified.layers import unpacked
from isp_stages.demosaic.unified.model import Model
from isp_stages.demosaic.unified.network import Compact
from isp_tuning.train import first_steps, losses, pictures, validation
from isp_tuning.train.conditions import Conditions, draw_missing
from isp_tuning.train.crops import Crops
from isp_tuning.train.examples import Examples
from isp_tuning.train.recipe import Recipe

WARM_UP_STEPS, MEASURING_STEPS = 200, 30
CHECKPOINT_SECONDS = 120
LARGEST_CROP = pictures.TILE - 24
# Convolutions pad with zeros, which leaves the outermost pixels of a crop unlike any in use.
EDGE = 3


class Report(NamedTuple):
    step: int
    progress: float
    validation: dict[str, list[float]] | None = None
    """For each protocol, the mean PSNR of each CFA on the held-out pictures."""


class Trainer:
    """Under torchrun, each process draws its own batches and the gradients are averaged."""

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        self.rank, self.processes = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))
        self.camera = Camera.of(recipe.camera)
        specs = recipe.cfas or ([self.camera.cfa] if self.camera.cfa else list(BLOCKS))
        self.turns = [standard(CFA.parse(spec)) for spec in specs]
        self.cfas = list(dict.fromkeys(self.turns))
        torch.manual_seed(recipe.seed)
        self.start = weights.load(recipe.start) if recipe.start else None
        self.model = self._first_model()
        for cfa in self.cfas:
            self.model.add_encoder(cfa)
            if self._crop(cfa) > LARGEST_CROP:
                most = LARGEST_CROP - LARGEST_CROP % self.model.shape.step(cfa)
                raise SettingsError(f"crop: the most for {cfa} is {most}")
        self.network = self.model.network.to(device).train()
        self.optimisers = self._optimisers()
        tiles, held_out = pictures.load(recipe.pictures, recipe.held_out)
        self.crops = Crops(tiles, recipe.mix, device)
        self.held_out = torch.from_numpy(held_out[:64]).to(device)
        if self.model.int8 and (recipe.grow or not (self.start and self.start.header.int8)):
            first_steps.measure(self.model, self._exercise)
        if isinstance(self.network, Compact):
            self.network.compiled = recipe.compile
        self.bfloat16 = _has_bfloat16(device)
        self.step, self.seconds = 0, 0.0
        self.checkpoint = recipe.output.with_suffix(".checkpoint")

    def run(self) -> Iterator[Report]:
        """Trains to the recipe's bound, from the checkpoint if there is one."""
        self._resume()
        started, saved = monotonic() - self.seconds, self.seconds
        while (progress := self._agreed(self.recipe.progress(self.step, self.seconds))) < 1:
            self._learn(progress)
            self.step, self.seconds = self.step + 1, monotonic() - started
            due = self.step % self.recipe.validate_every == 0 and self.step != self.recipe.steps
            if due or self.seconds - saved > CHECKPOINT_SECONDS:
                saved = self.seconds
                self.save_checkpoint()
            yield Report(self.step, progress, self.validate() if due else None)
        self.save_checkpoint()
        yield Report(self.step, 1, self.validate())

    @torch.no_grad()
    def validate(self) -> dict[str, list[float]]:
        scores: dict[str, list[float]] = {}
        for name, (how, zoom) in validation.PROTOCOLS.items():
            for cfa in self.cfas:
                radius, step = self.model.shape.filter_radius(cfa), self.model.shape.step(cfa)
                size = validation.SIZE // step * step + 2 * radius
                errors = [
                    losses.log_mse(*self._answer(cfa, [Examples(crops, cfa, radius, how)]))
                    for crops in torch.split(validation.crops(self.held_out, size, zoom), 4)
                ]
                psnr = -10 / np.log(10) * torch.cat(errors).mean()
                scores.setdefault(name, []).append(float(psnr))
        return scores

    def save_checkpoint(self) -> None:
        if self.rank == 0:
            state = {
                "recipe": self._identity(),
                "step": self.step,
                "seconds": self.seconds,
                "network": self.network.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            }
            torch.save(state, saved := BytesIO())
            write_whole(self.checkpoint, saved.getvalue())

    def _first_model(self) -> Model:
        if not self.start:
            return Model(self.recipe.architecture, bool(self.recipe.int8))
        model = Model.of(self.start, self.recipe.int8)
        return model.grown(self.recipe.architecture) if self.recipe.grow else model

    def _crop(self, cfa: CFA) -> int:
        return self.recipe.crop + -self.recipe.crop % self.model.shape.step(cfa)

    def _resume(self) -> None:
        if not self.checkpoint.exists():
            return
        try:
            with decoding():
                state = torch.load(self.checkpoint, self.device, weights_only=True)
        except InputError as error:
            raise InputError(f"{self.checkpoint} is damaged: delete it to start again") from error
        if changed := [k for k, v in self._identity().items() if state["recipe"].get(k) != v]:
            raise SettingsError(
                f"{self.checkpoint} is from a run with another {changed[0]}: "
                "delete it, or choose another output"
            )
        self.step, self.seconds = state["step"], state["seconds"]
        self.network.load_state_dict(state["network"])
        for optimiser, own in zip(self.optimisers, state["optimisers"]):
            optimiser.load_state_dict(own)

    def _identity(self) -> dict[str, Any]:
        """What a resumed run may not change."""
        fixed = {"architecture", "int8", "train", "optimiser", "held_out", "seed"}
        cfas = [encoder_name(cfa) for cfa in self.turns]
        # By content: an earlier phase that has gone on since leaves other weights at the same path.
        start = self.start and sum(map(crc32, self.start.tensors.values()))
        return self.recipe.model_dump(mode="json", include=fixed) | {"cfas": cfas, "start": start}

    def _examples(self, step: int, rank: int) -> tuple[CFA, list[Examples]]:
        recipe = self.recipe
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([recipe.seed, step, rank])
        cfa = self.turns[step % len(self.turns)]
        radius = self.model.shape.filter_radius(cfa)
        size, plain = (
            self._crop(cfa) + 2 * radius,
            int(recipe.batch * recipe.mix.srgb + rng.random()),
        )
        groups = []
        for count, raw in (plain, False), (recipe.batch - plain, True):
            if count:
                crops = self.crops.draw(rng, count, size, raw)
                how = Conditions.draw(rng, recipe.mix, cfa, self.camera) if raw else Conditions()
                missing = draw_missing(rng, recipe.mix, cfa, radius, size, self.camera)
                groups.append(Examples(crops, cfa, radius, replace(how, missing=missing)))
        return cfa, groups

    def _exercise(self, network: nn.Module) -> None:
        for cfa, groups in (self._examples(step, 0) for step in range(MEASURING_STEPS)):
            for group in groups:
                network(group.signal, group.noise_sigma, encoder_name(cfa))

    def _learn(self, progress: float) -> None:
        recipe, answers = self.recipe, self._answer(*self._examples(self.step, self.rank))
        self.network.zero_grad()
        torch.autograd.backward(losses.BY_NAME[recipe.loss](*answers).mean())
        learning = [p for p in self.network.parameters() if p.grad is not None]
        if self.processes > 1:
            _average([p.grad for p in learning if p.grad is not None], self.processes)
        nn.utils.clip_grad_norm_(learning, 10, foreach=True)
        warm_up = min(WARM_UP_STEPS, (recipe.steps or 10**9) / 10)
        rate = min(1, (self.step + 1) / warm_up, (1 - progress) / max(recipe.decay, 1e-9))
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
            optimiser.step()

    def _answer(self, cfa: CFA, groups: list[Examples]) -> tuple[Tensor, Tensor]:
        signal, noise_sigma = (
            torch.cat([g.signal for g in groups]),
            torch.cat([g.noise_sigma for g in groups]),
        )
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            answers = unpacked(self.network(signal, noise_sigma, encoder_name(cfa)))
        parts = torch.split(answers, [len(group.signal) for group in groups])
        shown = torch.cat([group.shown(part) for group, part in zip(groups, parts)])
        inside = np.s_[:, EDGE:-EDGE, EDGE:-EDGE]
        return shown[inside], torch.cat([group.truth for group in groups])[inside]

    def _optimisers(self) -> list[torch.optim.Optimizer]:
        recipe = self.recipe
        core: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(recipe.train == "all" or name.startswith("encoders."))
            if parameter.requires_grad:
                matrix = name.startswith("core.") and parameter.ndim == 2
                (core if matrix and recipe.optimiser == "muon" else rest).append(parameter)
        adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True)
        if not core:
            return [adam]
        decay = recipe.weight_decay
        return [adam, torch.optim.Muon(core, weight_decay=decay, adjust_lr_fn="match_rms_adamw")]

    def _agreed(self, progress: float) -> float:
        """The first process's progress: clocks differ, and all must stop at the same step."""
        if self.processes == 1:
            return progress
        shared = torch.tensor(progress, dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return float(shared)


def _average(gradients: list[Tensor], processes: int) -> None:
    """In one exchange: one for each tensor would take half as long again as the step."""
    joined = torch.cat([gradient.flatten() for gradient in gradients]) / processes
    distributed.all_reduce(joined)
    for gradient, mean in zip(gradients, torch.split(joined, [g.numel() for g in gradients])):
        gradient.copy_(mean.view_as(gradient))


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
