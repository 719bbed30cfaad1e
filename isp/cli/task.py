"""What `isp run` does with each input."""

import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import isp
from isp.camera import Camera
from isp.cli.destinations import spare
from isp.inspection import contact_sheet, dump_paths, dump_steps
from isp.io.writing import depth_for
from isp.pipeline import Pipeline
from isp.region import Box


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

    def check(self, target: Path) -> None:
        """Finds what would fail for every input, before any work."""
        depth_for(target, self.encoding["bits"])
        for key, values in self.sweeps.items():
            for value in values:
                self.pipeline.but({key: value})

    def develop(self, source: Path, target: Path) -> None:
        start = perf_counter()
        frame = isp.read(source, self.camera, self.cfa)
        plan = self.pipeline.plan(frame)
        if self.dump:
            spare([source], dump_paths(plan, self.dump))
            dump_steps(plan, self.dump)
        if self.roi:
            plan.keep(self.roi)
        result = contact_sheet(self.pipeline, frame, self.sweeps, self.roi) if self.sweeps else plan
        isp.write(result, target, **self.encoding)
        record, (height, width) = plan.record, result.meta.shape
        if self.save_pipeline:
            Pipeline(record.stages).save(self.save_pipeline)
        for notice in record.notices:
            print(f"{source}: note: {notice}", file=sys.stderr)
        how = "".join(f"; {text}" for stage in record.stages if (text := stage.summary(frame.meta)))
        print(f"{source} -> {target} ({width}x{height}, {perf_counter() - start:.2f} s)")
        print(f"  CFA {record.cfa}{how}")
