"""Develops the frames of a recording without flicker, as `isp sequence` does."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import isp
from isp.batch import records
from isp.batch.finding import PathName, Places
from isp.batch.inputs import existing_files, load_pipeline
from isp.batch.item import Item, Outcome
from isp.batch.naming import names_file
from isp.batch.outputs import Outputs, protect_inputs
from isp.batch.recording import FrameRef, Recording, recording_files
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.engine.devices import torch_device
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.errors import OutputError, SettingsError, unknown
from isp.io import video
from isp.io.writing import depth_for

PICTURE, VIDEO = "frame of a sequence", "video"
NUMBER = re.compile(r"%(0\d)?d")


@dataclass(frozen=True)
class SequenceResult:
    """What developing a recording gave."""

    files: list[Path]
    """The video, or each frame's picture, without those that failed."""
    width: int
    height: int
    values: list[dict[str, Any]]
    """For each frame, its `frame` number, and each steadied `stage.parameter` as it was used."""
    notices: list[str]
    errors: list[str]
    """The cause for each input whose pictures could not be written."""


def develop_sequence(
    pipeline: Pipeline | PathName,
    inputs: Places,
    output: PathName,
    *,
    lock: bool = False,
    smooth: float = 0.5,
    fps: float | str | Fraction = 30,
    frames: slice = slice(None),
    overrides: Mapping[str, Any] | None = None,
    camera: Camera | PathName | None = None,
    cfa: str | None = None,
    encoding: Mapping[str, Any] | None = None,
    matrix: video.YCbCrMatrix = "bt709",
    full_range: bool = False,
    device: str = "cpu",
    batch: Batch | None = None,
) -> SequenceResult:
    """Develop a recording, with exposure, white balance and tone smoothed over time or locked.

    `inputs` are files of one frame or of several, folders or wildcards. `output` is a .y4m or .nv12
    file, a pattern such as `out/%04d.png`, or a folder. `smooth` is a Gaussian's deviation in
    seconds, and `lock` gives all frames the median values instead. `encoding` holds keywords for
    `isp.write`. `matrix` and `full_range` are for video.
    """
    batch, encoding, rate = batch or Batch(), dict(encoding or {}), _rate(fps)
    chain, dependencies = load_pipeline(pipeline, overrides)
    dependencies += existing_files(camera)
    target = _target(output, chain, encoding)
    if matrix not in video.LUMA_WEIGHTS:
        raise SettingsError(unknown("matrix", matrix, video.LUMA_WEIGHTS))
    if not smooth >= 0:
        raise SettingsError(f"cannot smooth over {smooth} seconds")
    torch_device(device)
    sources = recording_files(inputs, _is_picture)
    recording = Recording.of(sources, Camera.of(camera), cfa, frames)
    is_video = target.suffix.lower() in video.SUFFIXES
    written = [target] if is_video else [_numbered(target, f.number) for f in recording.frames]
    # The files that `frames` leaves out are inputs too.
    protect_inputs([*sources, *dependencies], written)
    recording, pipelines, (height, width) = recording.steadied(
        chain, None if lock else smooth * float(rate), batch
    )
    own, notices = dict(zip(recording.frames, pipelines)), dict[str, None]()

    def plan(frame: FrameRef) -> Plan:
        planned = recording.plan(frame, own[frame], device)
        notices.update(dict.fromkeys(planned.notices))
        return planned

    def outputs(files: dict[Path, str], held: list[FrameRef]) -> Outputs:
        options = recording.camera, cfa, recording.detected, encoding, matrix, full_range, rate
        used = [(frame.within, own[frame]) for frame in held]
        settings = records.settings_digest(options, used, files=dependencies)
        return Outputs(files, list({frame.path: 0 for frame in held}), dependencies, settings)

    def write_video(item: Item) -> None:
        video.write(_shown(list(own), plan, batch), target, rate, matrix, full_range)

    def write_pictures(item: Item) -> None:
        for frame, path in zip(by_file[item.source], item.outputs.files):
            isp.write(plan(frame), path, **encoding)

    if is_video:
        item = Item(recording.frames[0].path, outputs({target: VIDEO}, list(own)))
        whole = Batch(resume=batch.resume, overwrite=batch.overwrite, note=batch.note)
        outcomes = whole.run(write_video, [item], (isp.IspError,))
    else:
        by_file: dict[Path, list[FrameRef]] = {}
        for frame in own:
            by_file.setdefault(frame.path, []).append(frame)
        items = [
            Item(path, outputs({_numbered(target, f.number): PICTURE for f in held}, held))
            for path, held in by_file.items()
        ]
        outcomes = batch.run(write_pictures, items)
        if others := sorted(_files_like(target) - set(written)):
            batch.note(f"{len(others)} files such as {others[0]} are not frames of this run")
    return SequenceResult(
        [path for each in outcomes if not each.error for path in each.item.outputs.files],
        width,
        height,
        [{"frame": frame.number} | _steadied_values(own[frame]) for frame in own],
        list(notices),
        [each.error for each in outcomes if each.error],
    )


def _is_picture(path: Path) -> bool:
    """Whether an earlier run wrote the file."""
    return (record := records.matching(path)) is not None and record.kind == PICTURE


def _rate(fps: float | str | Fraction) -> Fraction:
    try:
        rate = Fraction(fps).limit_denominator(1001)
    except ValueError, ArithmeticError:
        rate = Fraction(0)
    if not 0 < rate <= 1e6:
        raise SettingsError(
            f"the frame rate {fps} is not a positive number such as 25 or 30000/1001"
        )
    return rate


def _target(output: PathName, pipeline: Pipeline, encoding: Mapping[str, Any]) -> Path:
    """The video's path, or the pattern of the pictures' paths."""
    path = Path(output)
    if not names_file(output):
        path /= "frame_%06d.dng" if pipeline.gives_raw else "frame_%06d.jpg"
    if path.suffix.lower() in video.SUFFIXES:
        if encoding.get("bits") not in (None, 8):
            raise OutputError(f"cannot write {path}: {path.suffix} is written in 8 bits")
    elif len(NUMBER.findall(path.name)) == 1:
        depth_for(path, encoding.get("bits"))
    else:
        raise OutputError(
            f"cannot write a sequence to {path}: give a .y4m or .nv12 file, a folder, "
            "or a name with a place for the number, as in %04d.png"
        )
    return path


def _numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(NUMBER.sub(lambda place: place[0] % number, pattern.name))


def _files_like(pattern: Path) -> set[Path]:
    """The files that a player would take for frames of this pattern."""
    before, _, after = NUMBER.split(pattern.name)
    name = re.compile(rf"{re.escape(before)}\d+{re.escape(after)}")
    return {path for path in pattern.parent.glob("*") if name.fullmatch(path.name)}


def _shown(
    frames: list[FrameRef], plan: Callable[[FrameRef], Plan], batch: Batch
) -> Iterator[Plan]:
    """Each frame's plan, with the batch's progress moving on as they are taken."""
    steps = (Outcome(Item(frame.path), frame) for frame in frames)
    for step in batch.progress(steps, total=len(frames)):
        assert step.result
        yield plan(step.result)


def _steadied_values(pipeline: Pipeline) -> dict[str, Any]:
    return {f"{s.name}.{name}": getattr(s, name) for s in pipeline.stages for name in s.steadied}
