"""Synthesis as a torch Dataset. Needs the `train` extra."""

import json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from isp.engine.pipeline import Pipeline
from isp.errors import InputError
from isp_tuning.pictures.files import find_pictures, read_picture
from isp_tuning.synth.synthesis import Synthesis


class RawDataset(Dataset[dict[str, Any]]):
    """An item depends on the seed, `epoch` and its index, and not on the number of workers.

    It holds `mosaic` (1, rows, columns), white-balanced with black at 0 and white at 1, `truth`
    (3, rows, columns) on the same scale, and `parameters` as JSON.
    """

    def __init__(
        self,
        pictures: Iterable[str | PathLike[str]],
        synthesis: Synthesis,
        crop: int | None = None,
        seed: int = 0,
    ) -> None:
        self.paths = find_pictures(map(Path, pictures))
        self.synthesis, self.crop, self.seed, self.epoch = synthesis, crop, seed, 0

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        picture, seed = read_picture(self.paths[index]), (self.seed, self.epoch, index % len(self))
        if self.crop:
            room = np.array(picture.shape[:2]) - self.crop
            if room.min() < 0:
                raise InputError(f"{self.paths[index]}: smaller than the crop of {self.crop}")
            top, left = np.random.default_rng(seed).integers(room + 1)
            picture = picture[top : top + self.crop, left : left + self.crop]
        capture = self.synthesis(picture, seed)
        mosaic = Pipeline(["black_level", "white_balance"]).run(capture.raw).pixels
        return {
            "mosaic": torch.tensor(mosaic).movedim(2, 0),
            "truth": torch.tensor(capture.truth).movedim(2, 0),
            "parameters": json.dumps(capture.parameters),
        }
