"""A synthetic raw's ground truth, rendered as the raw is, so that the look counts for nothing."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from isp.arrays import Floats
from isp.engine.executor import Executor
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp.errors import InputError, SettingsError
from isp.io.decoding import decoding
from isp.model.metadata import Metadata
from isp.ops import Curve, Gain, Op
from isp.ops.point import Quantise

TRUTH_ENDING = ".truth.npy"


def shown(plan: Plan) -> np.ndarray:
    """The planned picture as it would be shown: 8-bit, with a display's encoding."""
    return np.asarray(plan.render(*_for_display(plan)))


@dataclass(frozen=True)
class CameraTruth:
    """Camera RGB just before the mosaic, (rows, columns, 3), and the white balance in it."""

    rgb: Floats
    balance: Floats

    @classmethod
    def of(cls, rgb: Floats, raw: Metadata) -> CameraTruth:
        """`rgb` is balanced as the raw was shot."""
        neutral = np.ones(3) if raw.capture.neutral is None else raw.capture.neutral
        return cls(rgb, neutral.max() / neutral)

    @classmethod
    def read(cls, path: Path, raw: Metadata) -> CameraTruth:
        """The `.truth.npy` that `isp synth` wrote for the raw."""
        try:
            with decoding():
                rgb = np.load(path, mmap_mode="r")
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        if rgb.shape != (*raw.shape, 3):
            raise InputError(f"its truth {path} is shaped {rgb.shape}, not {(*raw.shape, 3)}")
        return cls.of(np.asarray(rgb), raw)

    def shown(self, plan: Plan, shared: Collection[str] = ()) -> np.ndarray:
        """What `plan` would show if its demosaicking were perfect and the raw had no noise.

        The truth passes the later stages with the values that they measured on the raw. A stage
        that is neither in `full` nor `shared` by all sides is left out, and so is `denoise`: a
        blur would otherwise win by blurring its own truth.
        """
        names = [step.stage.name for step in plan.steps]
        ends = [i for i, name in enumerate(names) if name in ("demosaic", "upscale")]
        if not ends or plan.steps[ends[-1]].meta.shape != self.rgb.shape[:2]:
            raise SettingsError("a picture that is not demosaicked at full size has no truth")
        meta, look = plan.steps[ends[-1]].meta, {*_stages_of_full(), *shared} - {"denoise"}
        ops: list[Op] = [Gain(meta.per_colour(meta.colour_gains / self.balance))]
        for step in plan.steps[ends[-1] + 1 :]:
            ops += step.ops if step.stage.name in look else []
        return np.asarray(Executor(self.rgb, [*ops, *_for_display(plan)]).render())


def truth_beside(raw: Path) -> Path | None:
    """The truth that `isp synth` left beside a raw, if it is there."""
    path = raw.with_suffix(TRUTH_ENDING)
    return path if path.is_file() else None


def camera_beside(raw: Path) -> Path | None:
    """The camera file that `isp synth` left beside a raw that is in a format without tags."""
    path = raw.with_suffix(".camera.yaml")
    return path if raw.suffix != ".dng" and truth_beside(raw) and path.is_file() else None


def is_truth(path: Path) -> bool:
    """Whether the file is named as `isp synth` names a truth."""
    return path.name.endswith(TRUTH_ENDING)


def _for_display(plan: Plan) -> list[Op]:
    return [*([] if plan.meta.encoding.transfer else [Curve.transfer("srgb")]), Quantise(8)]


@cache
def _stages_of_full() -> list[str]:
    return [stage.name for stage in Pipeline.load("full").stages]
