"""The files of a burst, as `isp run --merge` finds and reads them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import isp
from isp.batch import records
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, Places, find_files, in_frame_order
from isp.config.camera import Camera
from isp.engine.pipeline import Pipeline
from isp.errors import SettingsError
from isp.io.reading import count_frames
from isp.model.frame import Frame


def find_burst(inputs: Places, result_kind: str) -> list[Path]:
    """The files of a burst in order, without the results that earlier runs left among them."""

    def is_result(path: Path) -> bool:
        record = records.matching(path)
        return record is not None and record.kind == result_kind

    found = find_files(inputs, RAW_SUFFIXES, PLAIN_SUFFIXES, leave_out=is_result)
    return in_frame_order(list(found))


def parse_reference(given: int | str, paths: Sequence[Path]) -> int | Literal["sharpest"]:
    """A frame's index, from a number, or from the name or the path of one of the files."""
    text = str(given).strip()
    if text.lower() == "sharpest":
        return "sharpest"
    named = [i for i, path in enumerate(paths) if path.resolve() == Path(text).resolve()]
    named = named or [i for i, path in enumerate(paths) if path.name == text]
    if len(named) == 1:
        return named[0]
    if not text.isdecimal():
        raise SettingsError(
            f"--reference {text}: give a frame's number from 0, one input's name, or sharpest"
        )
    return int(text)


@dataclass(frozen=True)
class BurstFiles:
    """A burst on disk, whose frames are read one at a time: all of one file, or one of each."""

    paths: Sequence[Path]
    camera: Camera
    cfa: str | None
    frame: int | None
    """Which frame to take of each file."""

    def merge(
        self,
        pipeline: Pipeline,
        reference: int | Literal["sharpest"],
        device: str,
        progress: Callable[..., Iterable[int]],
    ) -> Frame:
        """The merged frame, for `pipeline` to run on."""
        places = [(path, self.frame) for path in self.paths]
        if len(places) == 1 and self.frame is None:
            count = count_frames(self.paths[0], self.camera, self.cfa)
            places = [(self.paths[0], index) for index in range(count)] if count > 1 else places
        names = [str(path) if at is None else f"frame {at} of {path}" for path, at in places]
        frames = _OnDemand(self, places)
        return isp.merge(
            frames, pipeline, reference=reference, names=names, device=device, progress=progress
        )


@dataclass(frozen=True)
class _OnDemand:
    files: BurstFiles
    places: Sequence[tuple[Path, int | None]]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> Frame:
        path, frame = self.places[index]
        return isp.read(path, self.files.camera, self.files.cfa, frame)
