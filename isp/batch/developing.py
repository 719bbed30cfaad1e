"""Develops raw files through a pipeline, as `isp run` does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any, Literal, NamedTuple

import isp
from isp.batch import records
from isp.batch.bursts import BurstFiles, find_burst, parse_reference
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, PathName, Places, find_files
from isp.batch.inputs import existing_files, load_pipeline
from isp.batch.item import Item, Outcome
from isp.batch.naming import check_distinct, names_file, output_paths
from isp.batch.outputs import Outputs
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.engine.devices import torch_device
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.errors import OutputError, SettingsError
from isp.grid.cfa import CFA, is_mono
from isp.grid.region import Box
from isp.io.writing import depth_for
from isp.model.frame import Frame

RESULT, DUMP, SAVED_PIPELINE = "developed picture", "stage dump", "saved pipeline"


class Report(NamedTuple):
    """What developing one file has to tell."""

    summary: str
    """The result's size, the time taken, the CFA and the demosaic method."""
    notices: tuple[str, ...]


def develop_files(
    pipeline: Pipeline | PathName,
    inputs: Places,
    output: PathName | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    until: str | None = None,
    camera: Camera | PathName | None = None,
    cfa: str | None = None,
    frame: int | None = None,
    merge: bool = False,
    reference: int | str | None = None,
    suffix: str | None = None,
    encoding: Mapping[str, Any] | None = None,
    roi: Box | None = None,
    dump: PathName | None = None,
    sweeps: Mapping[str, Sequence[Any]] | None = None,
    save_pipeline: PathName | None = None,
    device: str = "cpu",
    batch: Batch | None = None,
) -> list[Outcome[Report]]:
    """Develops raws, folders or wildcards, and returns the outcome of each file.

    `output` is a file or a folder, and by default each input's own folder. In a folder, a result is
    named `<stem>_<pipeline>.<suffix>`. `overrides` and `sweeps` map `stage.parameter` to a value
    and to a list of values. `encoding` holds keywords for `isp.write`, and `roi` is left, top,
    width and height in pixels. With `merge`, all inputs are one burst, which has one outcome. The
    rest are the options of `isp run`.
    """
    batch = batch or Batch()
    chain, dependencies = load_pipeline(pipeline, overrides)
    chain = chain.until(until) if until else chain
    numbered = None if frame is None else f"frame{frame}"
    parts = [numbered, merge and "merged", chain.name, until, sweeps and "sweep"]
    label = "_".join(str(part) for part in parts if part)
    suffix = suffix or ("png" if sweeps else "dng" if chain.gives_raw else "jpg")
    if reference is not None and not merge:
        raise SettingsError("--reference picks a frame of a burst: give --merge too")
    burst = find_burst(inputs, RESULT) if merge else []
    targets = _targets(burst[:1] or inputs, output, f"_{label}.{suffix.lstrip('.')}", batch)
    if len(targets) > 1 and (dump or save_pipeline):
        raise SettingsError("--dump and --save-pipeline take one input at a time")
    task = _Task(
        chain,
        Camera.of(camera),
        cfa,
        frame,
        parse_reference(reference or 0, burst) if merge else None,
        dict(encoding or {}),
        roi,
        dict(sweeps or {}),
        Path(dump) if dump else None,
        Path(save_pipeline) if save_pipeline else None,
        device,
    )
    task.check(next(iter(targets.values())), here=not batch.scheduler)
    swept = (value for values in task.sweeps.values() for value in values)
    dependencies += existing_files(camera, *swept)
    # Without the device, so that one may finish what another began.
    result_options = replace(task, dump=None, save_pipeline=None, device="cpu")
    settings = records.settings_digest(
        result_options, *(path.name for path in burst), files=dependencies
    )
    items = [
        Item(
            source,
            Outputs(task.files(target), burst or [source], dependencies, settings, task.dumped()),
        )
        for source, target in targets.items()
    ]
    return batch.run(
        task.portable() if batch.scheduler else partial(task, steps=batch.steps), items
    )


def _targets(
    inputs: Places, output: PathName | None, ending: str, batch: Batch
) -> dict[Path, Path]:
    """Maps each input file to the path of its result."""
    earlier: set[Path] = set()

    @cache
    def is_earlier_result(path: Path) -> bool:
        if path.name.endswith(ending) and records.matching(path):
            earlier.add(path)
        return path in earlier

    found = find_files(inputs, RAW_SUFFIXES, PLAIN_SUFFIXES, leave_out=is_earlier_result)
    readable = RAW_SUFFIXES | PLAIN_SUFFIXES
    if left_out := [path for path in earlier - found.keys() if path.suffix in readable]:
        batch.note(f"left out {len(left_out)} earlier results (*{ending}) among the inputs")
    if output and names_file(output):
        if len(found) > 1:
            raise OutputError(
                f"{len(found)} inputs cannot go into the one file {output}: give a folder"
            )
        return dict.fromkeys(found, Path(output))
    places = [(path, Path(output, sub) if output else path.parent) for path, sub in found.items()]
    return dict(zip(found, output_paths(places, ending)))


@dataclass(frozen=True)
class _Task:
    """The work on each input. It is sent to a cluster's workers."""

    pipeline: Pipeline
    camera: Camera
    cfa: str | None
    frame: int | None
    reference: int | Literal["sharpest"] | None
    """Of a burst. None where each input is developed by itself."""
    encoding: dict[str, Any]
    roi: Box | None
    sweeps: dict[str, Sequence[Any]]
    dump: Path | None
    save_pipeline: Path | None
    device: str

    def check(self, output: Path, here: bool) -> None:
        """Raises for what would fail on every input, before any work."""
        depth_for(output, self.encoding.get("bits"))
        if self.cfa and not is_mono(self.cfa):
            CFA.parse(self.cfa)
        if here:
            torch_device(self.device)
        if self.reference is not None and self.sweeps:
            from isp.burst.frames import check_sweepable

            check_sweepable(self.pipeline, self.sweeps)
        for key, values in self.sweeps.items():
            for value in values:
                self.pipeline.but({key: value})

    def files(self, output: Path) -> dict[Path, str]:
        """Every file that one input gives, with its kind."""
        files = [(output, RESULT)]
        if self.save_pipeline:
            files.append((self.save_pipeline, SAVED_PIPELINE))
        if self.dump:
            from isp.engine.inspection import dump_paths

            names = [stage.name for stage in self.pipeline.stages]
            files += [(path, DUMP) for path in dump_paths(names, self.dump)]
        if len(files) > 1:
            check_distinct(path for path, _ in files)
        return dict(files)

    def dumped(self) -> dict[Path, str]:
        """The files in the dump folder that an earlier dump may have written."""
        return dict.fromkeys(self.dump.glob("[0-9]*_*"), DUMP) if self.dump else {}

    def portable(self) -> _Task:
        """A copy with absolute paths, for a process that runs in another folder."""
        return replace(
            self,
            pipeline=Pipeline([stage.portable_with_tables() for stage in self.pipeline.stages]),
            dump=self.dump and self.dump.absolute(),
            save_pipeline=self.save_pipeline and self.save_pipeline.absolute(),
        )

    def __call__(self, item: Item, steps: Callable[..., Iterable[Any]] = Batch.steps) -> Report:
        start = perf_counter()
        if self.reference is None:
            frame = isp.read(item.source, self.camera, self.cfa, self.frame)
        else:
            files = BurstFiles(item.outputs.sources, self.camera, self.cfa, self.frame)
            frame = files.merge(self.pipeline, self.reference, self.device, steps)
        plan = self.pipeline.plan(frame, device=self.device)
        result: Frame | Plan = plan
        if self.dump or self.sweeps:  # most runs never need it
            from isp.engine import inspection
        if self.dump:
            inspection.dump_steps(plan, self.dump)
        if self.roi:
            plan.keep(self.roi)
        if self.sweeps:
            result = inspection.contact_sheet(self.pipeline, frame, self.sweeps, self.roi)
        isp.write(result, item.output, **self.encoding)
        record, (height, width) = plan.record, result.meta.shape
        if self.save_pipeline:
            Pipeline(record.stages).save(self.save_pipeline)
        how = "".join(f"; {text}" for stage in record.stages if (text := stage.summary(frame.meta)))
        if burst := frame.meta.sensor.burst:
            how += f"; {burst.frames} frames merged onto {burst.reference}"
        took = f"({width}x{height}, {perf_counter() - start:.2f} s)"
        return Report(f"{took}\n  CFA {record.cfa}{how}", record.notices)
