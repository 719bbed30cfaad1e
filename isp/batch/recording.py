"""Finds the frames of a recording, and measures them so that they develop without flicker."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import isp
from isp.batch.finding import (
    PLAIN_SUFFIXES,
    RAW_SUFFIXES,
    Places,
    as_paths,
    by_numbers,
    find_files,
    in_frame_order,
)
from isp.batch.item import Item
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.steadying import Measured, steady_pipelines
from isp.errors import InputError, IspError, SettingsError
from isp.grid.cfa import CFA
from isp.grid.region import Shape
from isp.model.frame import Frame


class FrameRef(NamedTuple):
    """Where one frame of a recording is stored."""

    number: int
    """Its place in the whole recording, from 0."""
    path: Path
    within: int | None
    """Its place in a file that holds several."""


class _Measurement(NamedTuple):
    stages: Measured
    shape: Shape
    detected: CFA | None
    """The CFA, where the pixels overruled the tag."""


def recording_files(inputs: Places, leave_out: Callable[[Path], bool]) -> list[Path]:
    """Return the files of each place in turn, in the order of the numbers in their names.

    `leave_out` is as for `find_files`.
    """
    kinds = RAW_SUFFIXES, PLAIN_SUFFIXES
    found = [find_files(place, *kinds, leave_out=leave_out) for place in as_paths(inputs)]
    return in_frame_order([path for paths in found for path in sorted(paths, key=by_numbers)])


@dataclass(frozen=True)
class Recording:
    """Frames in order, with what is needed to read them."""

    frames: Sequence[FrameRef]
    camera: Camera
    cfa: str | None
    detected: CFA | None = None
    """The CFA that some frames' pixels show, which then holds for those that show none."""

    @classmethod
    def of(cls, files: Sequence[Path], camera: Camera, cfa: str | None, part: slice) -> Recording:
        """The `part` of all the frames in these files."""
        places: list[tuple[Path, int | None]] = []
        for path in files:
            if part.stop is not None and len(places) >= part.stop >= 0 and (part.start or 0) >= 0:
                break
            count = 1 if path.suffix.lower() == ".dng" else isp.count_frames(path, camera, cfa)
            places += [(path, within if count > 1 else None) for within in range(count)]
        frames = [FrameRef(number, *place) for number, place in enumerate(places)][part]
        if not frames:
            raise SettingsError(f"the range of frames is empty: the recording has {len(places)}")
        return cls(frames, camera, cfa)

    def read(self, frame: FrameRef) -> Frame:
        """Read one frame as sensor codes."""
        raw = isp.read(frame.path, self.camera, self.cfa, frame.within)
        if self.detected and raw.meta.cfa:
            return Frame(raw.pixels, raw.meta.retagged(self.detected, "pixels"))
        return raw

    def plan(self, frame: FrameRef, pipeline: Pipeline, device: str = "cpu") -> Plan:
        """Read one frame, and resolve a pipeline for it."""
        return pipeline.plan(self.read(frame), device=device)

    def steadied(
        self, pipeline: Pipeline, deviation: float | None, batch: Batch
    ) -> tuple[Recording, list[Pipeline], Shape]:
        """Measure every frame. Return the recording, each frame's pipeline and the result's size.

        `deviation` is as for `steady_pipelines`. A frame that cannot be read, or that comes out at
        another size than the first, raises.
        """

        def measure(item: Item) -> _Measurement:
            plan = self.plan(self.frames[item.number], pipeline)
            detected = plan.source.cfa if plan.source.sensor.cfa_source == "pixels" else None
            return _Measurement(Measured.of(plan), plan.meta.shape, detected)

        items = [Item(frame.path, number=i) for i, frame in enumerate(self.frames)]
        outcomes = Batch(jobs=batch.jobs, progress=batch.progress).run(measure, items, (IspError,))
        found = [outcome.result for outcome in outcomes if outcome.result]
        if len(found) < len(items):
            raise InputError(next(outcome.error for outcome in outcomes if outcome.error))
        for frame, each in zip(self.frames, found):
            if each.shape != found[0].shape:
                sizes = ["{1}x{0}".format(*shape) for shape in (each.shape, found[0].shape)]
                raise InputError(f"{frame.path}: gives {sizes[0]}, but the first frame {sizes[1]}")
        votes = Counter(each.detected for each in found if each.detected)
        if votes and votes.total() < len(found) and not self.detected:
            # A dark or grey frame does not show its CFA, and was measured under a wrong tag.
            retagged = Recording(self.frames, self.camera, self.cfa, votes.most_common(1)[0][0])
            return retagged.steadied(pipeline, deviation, batch)
        pipelines = steady_pipelines(pipeline, [each.stages for each in found], deviation)
        return self, pipelines, found[0].shape
