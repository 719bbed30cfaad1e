"""`isp.merge`: the frames of a burst as one frame."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Literal, Protocol

import numpy as np
from xxhash import xxh3_128_digest

from isp.burst import exposure, pooling
from isp.burst.alignment import Aligner
from isp.burst.frames import Corrected, check_alike, check_mergeable, corrections, for_other_frames
from isp.burst.gathering import Aligned, Gatherer
from isp.engine.devices import own_threads
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.engine.stage import Stage, plan_stages
from isp.errors import InputError, SettingsError
from isp.model.burst import Burst
from isp.model.frame import Frame
from isp.model.metadata import Metadata, Noise

type Reference = int | Literal["sharpest"]
type Progress = Callable[..., Iterable[int]]


class Frames(Protocol):
    """A list of frames, or anything with a length that reads a frame when it is indexed."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Frame: ...


def merge(
    frames: Frames,
    pipeline: Pipeline | str | PathLike[str] = "full",
    *,
    reference: Reference = 0,
    names: Sequence[str] | None = None,
    device: str = "cpu",
    progress: Progress = lambda steps, total: steps,
) -> Frame:
    """Merge raw frames of one scene into one frame, for `pipeline` to run on.

    Each frame first gets the pipeline's sensor corrections, which the pipeline then skips. The
    result has the view and the metadata of the `reference`: a frame's index, or `sharpest`.

    Frames are taken one at a time, so `frames` may read them on demand. `names` are what messages
    call them. `progress` is called like `tqdm`.
    """
    if not len(frames):
        raise InputError("a burst needs at least one frame")
    if reference != "sharpest" and reference not in range(len(frames)):
        last = len(frames) - 1
        raise SettingsError(f"the reference is sharpest or a frame from 0 to {last}: {reference}")
    if len(frames) == 1:
        return frames[0]
    pipeline = pipeline if isinstance(pipeline, Pipeline) else Pipeline.load(pipeline)
    names = names or [f"frame {index}" for index in range(len(frames))]
    if reference == "sharpest":
        reference = _sharpest(frames, names, corrections(pipeline), device, progress)
    steps = iter(progress(range(len(frames)), total=len(frames)))
    next(steps)
    merger = _Merger(frames[reference], names[reference], pipeline, device)
    others = (index for index in range(len(frames)) if index != reference)
    for _, index in zip(steps, others, strict=True):
        merger.add(frames[index], names[index])
    if merger.frames > 1:
        return merger.result()
    alone = frames[reference]
    return Frame(alone.pixels, alone.meta.with_notices(*merger.notices))


def _sharpest(
    frames: Frames,
    names: Sequence[str],
    stages: list[Stage],
    device: str,
    progress: Progress,
) -> int:
    scores = []
    for index in progress(range(len(frames)), total=len(frames)):
        frame = frames[index]
        check_mergeable(frame.meta, names[index])
        scores.append(Corrected.of(frame, stages, device).sharpness())
    return int(np.argmax(scores))


class _Merger:
    """A merge in progress."""

    def __init__(self, raw: Frame, name: str, pipeline: Pipeline, device: str) -> None:
        check_mergeable(raw.meta, name)
        self.name, self.device, self.as_read = name, device, raw.meta
        self.frames, self.notices, self.seen = 1, list[str](), {_digest(raw): name}
        stages = corrections(pipeline)
        detection = [stage for stage in stages if stage.name == "cfa_detect"]
        self.sensor = plan_stages(detection, raw).source.sensor
        corrected = Corrected.of(raw, stages, device)
        self.record = corrected.frame.record
        self.stages = for_other_frames(stages, self.record.stages)
        self.demosaic = next(
            (stage for stage in pipeline.stages if stage.name == "demosaic"),
            Stage.named("demosaic"),
        ).replace(denoise=1, chroma_denoise=None)
        plan = plan_stages([self.demosaic], corrected.frame, device)
        self.noise: Noise = plan.steps[0].stage.noise.model()
        self.meta = corrected.frame.meta.replace(noise=self.noise)
        clip = Stage.named("highlights").resolve(plan).model_dump()["clip"]
        self.gatherer = Gatherer(_executor(plan), self.meta, np.ones(3) * clip)
        self.aligner = Aligner(corrected.preview, self.gatherer.guide_luma(), self.noise)
        self.gatherer.add(Aligned(corrected.frame, None, 1, self.noise))

    def add(self, raw: Frame, name: str) -> None:
        """Merge a further frame in, or leave it out with a notice."""
        check_mergeable(raw.meta, name)
        check_alike(raw.meta, name, self.as_read, self.name)
        # Its noise would not average out, though the denoiser would be told that it had.
        if (digest := _digest(raw)) in self.seen:
            self.notices.append(f"left out {name}: it is a copy of {self.seen[digest]}")
            return
        self.seen[digest] = name
        if self.sensor.cfa:
            raw = Frame(raw.pixels, raw.meta.retagged(self.sensor.cfa, self.sensor.cfa_source))
        corrected = Corrected.of(raw, self.stages, self.device)
        frame, noise = corrected.frame, self._noise_of(corrected.frame.meta)
        stated = exposure.stated_ratio(frame.meta, self.meta)
        with own_threads():
            match = self.aligner.match(corrected.preview, noise, stated)
        if match is None:
            self.notices.append(f"left out {name}: it shows another scene than {self.name}")
            return
        aligned = Aligned(frame, match.flow, match.exposure, noise)
        self.gatherer.extend_range(aligned, lambda: self._developed(frame, noise))
        self.gatherer.add(aligned)
        self.frames += 1

    def result(self) -> Frame:
        """The merged frame. Its white level is that of the shortest exposure."""
        samples, scale, meta = self.gatherer.samples, self.gatherer.shortest, self.meta
        counts = pooling.counts(samples, scale * meta.channels) / meta.channels
        usual = float(np.median(counts[::4, ::4]))
        share = pooling.colour_variances(meta)
        single = Noise(self.noise.shot * scale, self.noise.read * scale**2)
        noise = Noise(single.shot * share, single.read * share**2).scaled(1 / usual)
        meta = meta.replace(
            noise=noise,
            noise_map=pooling.noise_map(usual / counts, meta.shape),
            baseline_exposure=meta.capture.baseline_exposure - float(np.log2(scale)),
            notices=(*self.record.notices, *self.notices),
        )
        burst = Burst(self.frames, self.name, self.record.cfa, self.record.stages)
        if meta.cfa:
            bayer = meta.cfa.nearest_bayer()
            # Two phases of the mosaic hold twice as many of the samples as one.
            other = meta.as_mosaic(bayer.shifted(0, 1))
            first = Frame(pooling.pooled(samples, other, scale), other)
            self.gatherer.renew_guide(self._developed(first, noise))
            del first
            meta = meta.as_mosaic(bayer)
            burst = replace(burst, samples=samples, scale=scale, sample_noise=single)
        return Frame(pooling.pooled(samples, meta, scale), meta.replace(burst=burst))

    def _noise_of(self, meta: Metadata) -> Noise:
        """A frame's own noise model, else the reference's at the frame's gain."""
        if meta.noise and not self.demosaic.model_dump()["noise"]:
            return meta.noise
        gain = exposure.gain_ratio(meta, self.meta)
        return Noise(self.noise.shot * gain, self.noise.read * gain**2)

    def _developed(self, frame: Frame, noise: Noise) -> Executor:
        frame = Frame(frame.pixels, frame.meta.replace(noise=noise))
        return _executor(plan_stages([self.demosaic.replace(noise=None)], frame, self.device))


def _executor(plan: Plan) -> Executor:
    return Executor(plan.pixels, plan.ops, plan.device)


def _digest(frame: Frame) -> bytes:
    return xxh3_128_digest(np.ascontiguousarray(frame).data)
