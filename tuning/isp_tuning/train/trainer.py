"""The training loop."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import count
from time import monotonic
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, distributed, nn

from isp.atomic import write_whole
from isp.config.camera import Camera
from isp.engine.devices import cores
from isp.errors import InputError, SettingsError
from isp.grid.cfa import BLOCKS, CFA
from isp.io.decoding import decoding
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import encoder_name, standard
from isp_stages.demosaic.unified.layers import unpacked
from isp_stages.demosaic.unified.model import Model
from isp_stages.demosaic.unified.network import Compact
from isp_tuning.train import first_steps, losses, pictures, validation
from isp_tuning.train.batch import Batch
from isp_tuning.train.crops import Crops
from isp_tuning.train.cuda_graphs import Replayed, new_stream
from isp_tuning.train.examples import examples
from isp_tuning.train.optimisers import Optimisers, has_bfloat16
from isp_tuning.train.recipe import Recipe
from isp_tuning.train.supply import Draws, Pool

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
            most = LARGEST_CROP - LARGEST_CROP % self.model.shape.step(cfa)
            if recipe.crop > most:
                raise SettingsError(f"crop: the most for {cfa} is {most}")
        self.network = self.model.network.to(device).train()
        self.optimisers = Optimisers(self.network, recipe, device)
        tiles, held_out = pictures.load(recipe.pictures, recipe.held_out)
        crops = Crops(tiles, recipe.mix)
        self.draws = Draws(recipe, self.model.shape, self.turns, crops, self.camera, self.rank)
        self.held_out = torch.from_numpy(held_out[:64])
        if self.model.int8 and (recipe.grow or not (self.start and self.start.header.int8)):
            first_steps.measure(self.model, self._exercise)
        if isinstance(self.network, Compact):
            self.network.compiled = recipe.compile
        self.loss = torch.compile(_loss, dynamic=False) if recipe.compile else _loss
        self.bfloat16 = has_bfloat16(device)
        self.step, self.seconds = 0, 0.0
        self.checkpoint = recipe.output.with_suffix(".checkpoint")

    def run(self) -> Iterator[Report]:
        """Trains to the recipe's bound, from the checkpoint if there is one."""
        self._resume()
        started, saved = monotonic() - self.seconds, self.seconds
        lessons = self._lessons()
        while (progress := self._agreed(self.recipe.progress(self.step, self.seconds))) < 1:
            self.optimisers.share.fill_(self._share_of_rate(progress))
            next(lessons)()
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
                    _loss("log-mse", *self._answer(cfa, examples(crops, cfa, radius, how)))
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
                "optimisers": [optimiser.state_dict() for optimiser in self.optimisers.parts],
            }
            torch.save(state, saved := BytesIO())
            write_whole(self.checkpoint, saved.getvalue())

    def _first_model(self) -> Model:
        if not self.start:
            return Model(self.recipe.architecture, bool(self.recipe.int8))
        model = Model.of(self.start, self.recipe.int8)
        return model.grown(self.recipe.architecture) if self.recipe.grow else model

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
        for optimiser, own in zip(self.optimisers.parts, state["optimisers"]):
            optimiser.load_state_dict(own)

    def _identity(self) -> dict[str, Any]:
        """What a resumed run may not change."""
        fixed = {"architecture", "int8", "train", "optimiser", "held_out", "seed"}
        cfas = [encoder_name(cfa) for cfa in self.turns]
        # By content: an earlier phase that has gone on since leaves other weights at the same path.
        start = self.start and sum(map(crc32, self.start.tensors.values()))
        return self.recipe.model_dump(mode="json", include=fixed) | {"cfas": cfas, "start": start}

    def _exercise(self, network: nn.Module) -> None:
        draws = replace(self.draws, rank=0)  # so that all processes measure the same
        for step in range(MEASURING_STEPS):
            batch = draws[step].to(self.device)
            network(batch.signal, batch.noise_sigma, encoder_name(draws.cfa(step)))

    def _lessons(self) -> Iterator[Callable[[], None]]:
        """What each step does, once its examples are at hand."""
        draws, cuda = self.draws, self.device.type == "cuda"
        fresh = draws.ahead(self.step, max(cores() // self.processes - 1, 0) if cuda else 0)
        stream = new_stream() if cuda and self.processes == 1 else None
        pools, lessons = dict[CFA, Pool](), dict[CFA, Callable[[], None]]()
        for step in count(self.step):
            cfa = draws.cfa(step)
            batch = next(fresh) if draws.due(step) else None
            if cfa not in pools:
                pools[cfa] = Pool(batch or draws[step], self.recipe.reuse > 1, self.device)
                lesson = partial(self._learn, cfa, pools[cfa])
                lessons[cfa] = Replayed(lesson, stream) if stream else lesson
            elif batch:
                pools[cfa].add(batch)
            yield lessons[cfa]

    def _share_of_rate(self, progress: float) -> float:
        warm_up = min(WARM_UP_STEPS, (self.recipe.steps or 10**9) / 10)
        return min(1, (self.step + 1) / warm_up, (1 - progress) / max(self.recipe.decay, 1e-9))

    def _learn(self, cfa: CFA, pool: Pool) -> None:
        self.network.zero_grad()
        loss = self.loss(self.recipe.loss, *self._answer(cfa, pool.sample()))
        torch.autograd.backward(loss.mean())
        learning = [p for p in self.network.parameters() if p.grad is not None]
        if self.processes > 1:
            _average([p.grad for p in learning if p.grad is not None], self.processes)
        nn.utils.clip_grad_norm_(learning, 10, foreach=True)
        self.optimisers.step()

    def _answer(self, cfa: CFA, batch: Batch) -> tuple[Tensor, Batch]:
        """The network's packed answer, and the batch on its device."""
        batch = batch.to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            return self.network(batch.signal, batch.noise_sigma, encoder_name(cfa)), batch

    def _agreed(self, progress: float) -> float:
        """The first process's progress: clocks differ, and all must stop at the same step."""
        if self.processes == 1:
            return progress
        shared = torch.tensor(progress, dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return float(shared)


def _loss(name: str, answer: Tensor, batch: Batch) -> Tensor:
    inside = slice(None), slice(EDGE, -EDGE), slice(EDGE, -EDGE)
    return losses.BY_NAME[name](batch.shown(unpacked(answer))[inside], batch.truth[inside])


def _average(gradients: list[Tensor], processes: int) -> None:
    """In one exchange: one for each tensor would take half as long again as the step."""
    joined = torch.cat([gradient.flatten() for gradient in gradients]) / processes
    distributed.all_reduce(joined)
    for gradient, mean in zip(gradients, torch.split(joined, [g.numel() for g in gradients])):
        gradient.copy_(mean.view_as(gradient))
