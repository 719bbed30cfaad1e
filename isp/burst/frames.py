"""Prepares each frame of a burst: checks that it belongs, corrects it, and makes its preview."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from PIL.ExifTags import Base

from isp import arrays
from isp.arrays import Array, Floats
from isp.engine.pipeline import Pipeline
from isp.engine.stage import Stage, plan_stages
from isp.errors import InputError, SettingsError
from isp.grid.region import Grid, Region, Shape
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp.ops import Op

# These stand before `demosaic`, but are the same for all frames and so run on the merged one.
SHARED_STAGES = ("white_balance", "exposure")
# These find flaws of the sensor or the lens, so what they measure on the reference holds for all.
CAMERA_STAGES = ("black_level", "crosstalk", "block_gains", "fringes")
LEAST_SIDE = 16
LUMA = 0.25, 0.5, 0.25


def corrections(pipeline: Pipeline) -> list[Stage]:
    """The stages that run on each frame before it is merged."""
    found = []
    for stage in pipeline.stages:
        if stage.gives is Domain.CAMERA_RGB or not {Domain.CODES, Domain.MOSAIC} & {*stage.takes}:
            break
        if stage.name not in SHARED_STAGES:
            found.append(stage)
    return found


def for_other_frames(given: Sequence[Stage], resolved: Sequence[Stage]) -> list[Stage]:
    """The corrections of the other frames, from those given and those resolved on the reference."""
    # The reference also settles the CFA for all, since a dark frame might not show it.
    pairs = (pair for pair in zip(given, resolved, strict=True) if pair[0].name != "cfa_detect")
    return [measured if own.name in CAMERA_STAGES else own for own, measured in pairs]


def check_sweepable(pipeline: Pipeline, parameters: Iterable[str]) -> None:
    """Refuse to vary, on a merged frame, a `stage.parameter` that acts before the merge."""
    earlier = {stage.name for stage in corrections(pipeline)}
    for key in parameters:
        if key.partition(".")[0] in earlier or key == "demosaic.noise":
            raise SettingsError(f"{key} acts before the frames are merged: sweep it on one frame")


def check_mergeable(meta: Metadata, name: str) -> None:
    """Refuse a frame that no burst can hold."""
    if meta.domain not in (Domain.CODES, Domain.MOSAIC) or meta.sensor.burst:
        state = "a merged burst" if meta.sensor.burst else meta.domain.value
        raise InputError(f"{name} is {state}: only raw frames can be merged")
    if min(meta.shape) < LEAST_SIDE:
        raise InputError(f"{name} is too small to align: the least is {LEAST_SIDE} pixels a side")


def check_alike(meta: Metadata, name: str, reference: Metadata, reference_name: str) -> None:
    """Refuse a frame of another size, CFA or camera than the reference's."""
    for (subject, own), wanted in zip(_identity(meta).items(), _identity(reference).values()):
        if own and wanted and own != wanted:
            fault = f"its {subject} is {own}, not {wanted}"
            raise InputError(f"{name} does not belong with {reference_name}: {fault}")


def _identity(meta: Metadata) -> dict[str, str]:
    maker = (str(meta.capture.exif.get(tag, "")) for tag in (Base.Make, Base.Model))
    return {
        "size": "{1}x{0}".format(*meta.shape),
        "CFA": meta.cfa.describe() if meta.cfa else meta.describe_cfa(),
        "camera": " ".join(maker).strip(),
    }


@dataclass(frozen=True)
class Corrected:
    """A frame after its sensor's corrections."""

    frame: Frame
    preview: Floats
    """Its linear luma at half size, shaped (rows, columns)."""

    @classmethod
    def of(cls, raw: Frame, stages: Sequence[Stage], device: str) -> Self:
        """Run the correcting stages on a raw frame."""
        frame = plan_stages(stages, raw, device).develop()
        # A block's mean would not do: in QxQ it is too coarse to align on.
        quick = Stage.named("demosaic", method="lmmse", denoise=0)
        luma = plan_stages([quick], frame, device).render(HalfLuma())
        return cls(frame, luma[..., 0])

    def sharpness(self) -> float:
        """The energy of fine detail over that of coarse detail, less what noise adds to each."""
        picture = np.sqrt(self.preview.clip(0))
        fine, middle, coarse = (cv2.GaussianBlur(picture, (0, 0), sigma) for sigma in (0.8, 1.6, 4))
        energies = [np.square(band) for band in (fine - middle, middle - coarse)]
        # Most pixels hold only noise, whose mean square is this multiple of its median.
        detail, outline = (max(e.mean() - 2.2 * np.median(e[::3, ::3]), 1e-12) for e in energies)
        return float(detail / outline)


class HalfLuma(Op):
    """The luma of RGB, averaged over squares of 2x2."""

    reduction = 2

    def shape(self, shape: Shape) -> Shape:
        return shape[0] // 2, shape[1] // 2

    def source(self, region: Region) -> Region:
        return Region(*(2 * edge for edge in region))

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        return arrays.halved(arrays.mix(pixels, np.array([LUMA])))
