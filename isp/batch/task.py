"""What `isp run` does with each input."""

from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import isp
from isp.batch import stamps
from isp.batch.destinations import protect_inputs
from isp.batch.item import Item
from isp.config.camera import Camera
from isp.engine.devices import torch_device
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.grid.cfa import CFA
from isp.grid.region import Box
from isp.io.writing import depth_for
from isp.model.frame import Frame


class Report(NamedTuple):
    summary: str
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Task:
    pipeline: Pipeline
    camera: Camera
    cfa: str | None
    encoding: dict[str, Any]
    """Keywords for `isp.write`."""
    roi: Box | None
    dump: Path | None
    sweeps: dict[str, list[Any]]
    save_pipeline: Path | None
    device: str

    def check(self, item: Item, here: bool) -> None:
        """Finds what would fail for every input, before any work."""
        depth_for(item.outputs[0], self.encoding["bits"])
        if self.cfa:
            CFA.parse(self.cfa)
        if here:
            torch_device(self.device)
        for key, values in self.sweeps.items():
            for value in values:
                self.pipeline.but({key: value})

    @property
    def stamp(self) -> bytes:
        """Without the device, so that one may finish what another began."""
        return stamps.of(replace(self, device="cpu"))

    @property
    def named_files(self) -> list[Path]:
        """Each text among the stages' parameters, any of which may be a file such as weights."""
        values = (value for stage in self.pipeline.stages for _, value in stage)
        return [Path(value) for value in values if isinstance(value, str | Path)]

    def portable(self) -> Task:
        """For a process that runs in another folder."""
        return replace(
            self,
            pipeline=Pipeline([stage.portable() for stage in self.pipeline.stages]),
            dump=self.dump and self.dump.absolute(),
            save_pipeline=self.save_pipeline and self.save_pipeline.absolute(),
        )

    def __call__(self, item: Item) -> Report:
        start = perf_counter()
        frame = isp.read(item.source, self.camera, self.cfa)
        plan = self.pipeline.plan(frame, device=self.device)
        result: Frame | Plan = plan
        if self.dump or self.sweeps:  # most runs never need it
            from isp.engine import inspection
        if self.dump:
            protect_inputs([item.source], inspection.dump_paths(plan, self.dump))
            inspection.dump_steps(plan, self.dump)
        if self.roi:
            plan.keep(self.roi)
        if self.sweeps:
            result = inspection.contact_sheet(self.pipeline, frame, self.sweeps, self.roi)
        isp.write(result, item.outputs[0], **self.encoding)
        record, (height, width) = plan.record, result.meta.shape
        if self.save_pipeline:
            Pipeline(record.stages).save(self.save_pipeline)
        how = "".join(f"; {text}" for stage in record.stages if (text := stage.summary(frame.meta)))
        took = f"({width}x{height}, {perf_counter() - start:.2f} s)"
        return Report(f"{took}\n  CFA {record.cfa}{how}", record.notices)
