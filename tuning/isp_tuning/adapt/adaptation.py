"""Adapts a model to the sensor of some captures and writes it, as `isp adapt` does."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import isp
from isp.atomic import write_whole
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, PathName, Places, find_files
from isp.batch.inputs import existing_files, load_pipeline
from isp.batch.item import Item, Outcome
from isp.batch.outputs import Outputs
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.engine.devices import torch_device
from isp.engine.pipeline import Pipeline
from isp.errors import InputError, OutputError, SettingsError, UnavailableError
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import encoder_name
from isp_stages.demosaic.unified.model import Model
from isp_tuning.adapt.examples import Example, crops
from isp_tuning.adapt.fitting import HELD_OUT, Fitting
from isp_tuning.evaluate.truth import camera_beside, is_truth
from isp_tuning.train.saving import save_weights

STEPS, PIXELS = 600, 4_000_000
# A pattern of less than this, in square roots of white, is 0.4 of an 8-bit code.
NEGLIGIBLE = 1.5e-3
# The adapted network is kept if it leaves no more than this share of the pattern.
WORTHWHILE = 0.9


@dataclass(frozen=True)
class Adaptation:
    """What came of it. The errors are the upper quartile of the crops' RMS, in square roots."""

    before: float
    """The pattern that the sensor's flaws leave in the starting model's pictures."""
    after: float
    """The same for the model that was written."""
    outcomes: list[Outcome[Any]]

    @property
    def changed(self) -> bool:
        """Whether the model that was written is another than the starting one."""
        return self.after < self.before


def adapt_model(
    captures: Places,
    output: PathName,
    *,
    model: str = "base",
    pipeline: Pipeline | PathName = "full",
    overrides: Mapping[str, Any] | None = None,
    camera: Camera | PathName | None = None,
    cfa: str | None = None,
    steps: int = STEPS,
    seed: int = 0,
    device: str = "cpu",
    batch: Batch | None = None,
) -> Adaptation:
    """Fits `model` to raws of one sensor, as `pipeline` hands them to the network.

    The weights that are written to `output` compute in floats, and take only that sensor's CFA.
    Where there is nothing to gain they are a copy of the starting ones.
    """
    batch, output = replace(batch or Batch(), jobs=1, scheduler=None, resume=False), Path(output)
    if output.suffix != ".safetensors":
        raise OutputError(f"{output}: a model's name ends in .safetensors")
    start, target = weights.load(model), torch_device(device)
    start_file = weights.path_of(model)
    chain, dependencies = load_pipeline(pipeline, overrides)
    network = {"method": "unified", "model": model, "fallback": False}
    chain = chain.until("demosaic").but({f"demosaic.{k}": v for k, v in network.items()})
    paths = list(find_files(captures, RAW_SUFFIXES, PLAIN_SUFFIXES, leave_out=is_truth))
    examples: dict[str, list[Example]] = {}

    def gather(item: Item) -> None:
        plan = chain.plan(isp.read(item.source, camera or camera_beside(item.source), cfa))
        for notice in plan.record.notices:
            batch.note(f"{item.source}: {notice}")
        found = crops(plan, start, PIXELS / len(paths))
        assert plan.source.cfa
        examples.setdefault(start.encoder_for(plan.source.cfa)[0], []).extend(found)
        if len(examples) > 1:
            raise SettingsError(f"the captures have different CFAs: {' and '.join(examples)}")

    inputs = [start_file, *dependencies, *existing_files(camera)]
    with Outputs({output: "adapted model"}, paths, inputs).writing(batch.overwrite, together=False):
        outcomes = batch.run(
            gather, list(map(Item, paths)), fatal=(SettingsError, UnavailableError)
        )
        if not examples:
            raise InputError("no capture could be used")
        ((encoder, found),) = examples.items()
        if len(found) < HELD_OUT:
            raise InputError("the captures are too small: give 300 by 300 pixels or more")
        adapted = _for_one_encoder(start, encoder)
        fitting = Fitting(adapted.network.to(target), encoder, found, seed)
        before = after = fitting.error(fitting.sample)
        if before > NEGLIGIBLE:
            before = fitting.error(fitting.held_out)
            taken = (Outcome[None](Item(output, number=step)) for step in fitting.run(steps))
            list(batch.progress(taken, total=steps))
            after = fitting.error(fitting.held_out)
        if after < WORTHWHILE * before:
            save_weights(adapted, output)
            return Adaptation(before, after, outcomes)
        write_whole(output, start_file.read_bytes())
        return Adaptation(before, before, outcomes)


def _for_one_encoder(start: weights.Weights, encoder: str) -> Model:
    """In floats. The other encoders would not fit the core once that has changed."""
    model = Model.of(start).in_floats()
    for other in {name for name in model.network.encoders if name != encoder}:
        del model.network.encoders[other]
    model.cfas = [cfa for cfa in model.cfas if encoder_name(cfa) == encoder]
    return model
