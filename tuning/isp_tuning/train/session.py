"""Runs a recipe for the command line: the device, the other processes, and the progress bar."""

import os
from datetime import timedelta

import torch
from rich.progress import Progress, TimeElapsedColumn
from torch import distributed
from torch._inductor.exc import InductorError

from isp.engine.devices import torch_device
from isp.errors import SettingsError, UnavailableError
from isp_stages.demosaic.unified.architecture import encoder_name
from isp_tuning.train import cost
from isp_tuning.train.recipe import Recipe
from isp_tuning.train.saving import save_weights
from isp_tuning.train.trainer import Trainer


def run_recipe(recipe: Recipe, device_name: str | None) -> None:
    if not recipe.pictures:
        raise SettingsError(
            "there is nothing to train on: give --pictures, or pictures in the recipe"
        )
    device = _device(device_name)
    # Tiny gradients would otherwise slow a CPU down several times.
    torch.set_flush_denormal(True)
    together = int(os.getenv("WORLD_SIZE", "1")) > 1
    if together:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        phases = recipe.in_turn()
        for phase in phases:
            _train(Trainer(phase, device), runnable=phase is phases[-1])
            if together:  # the next phase reads what the first process writes
                distributed.barrier()
    except InductorError as error:
        cause = str(error).partition("\n")[0]
        raise UnavailableError(
            f"torch cannot compile here ({cause}): set compile: false"
        ) from error
    finally:
        if together:
            distributed.destroy_process_group()


def _device(name: str | None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    name = f"cuda:{os.getenv('LOCAL_RANK', '0')}" if name == "cuda" else name
    device: torch.device = torch_device(name) or torch.device("cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    return device


def _train(trainer: Trainer, runnable: bool) -> None:
    if trainer.rank:
        for _ in trainer.run():
            pass
        return
    names = " / ".join(map(encoder_name, trainer.cfas))
    model = trainer.model
    macs = max(cost.macs_per_pixel(model, cfa) for cfa in trainer.cfas)
    print(f"{cost.parameters(model):,} parameters, up to {macs / 1000:.1f} kMAC a pixel")
    print(f"Validation: dB for {names}, on {len(trainer.held_out)} held-out tiles", flush=True)
    with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), transient=True) as bar:
        task = bar.add_task("training", total=1)
        for step, progress, validation in trainer.run():
            bar.update(task, completed=progress, description=f"step {step}")
            if validation:
                rows = (f"{k} {' / '.join(f'{dB:.2f}' for dB in v)}" for k, v in validation.items())
                print(
                    f"step {step} ({timedelta(seconds=round(trainer.seconds))}):",
                    "; ".join(rows),
                    flush=True,
                )
    save_weights(model, trainer.recipe.output, runnable)
    print(f"wrote {trainer.recipe.output}")
