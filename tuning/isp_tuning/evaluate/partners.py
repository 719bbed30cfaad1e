"""Pairs inputs with their truths, by stem."""

import re
from collections.abc import Mapping
from pathlib import Path

from isp.atomic import real
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, PathName, find_files
from isp_tuning.evaluate.truth import TRUTH_ENDING, is_truth
from isp_tuning.pictures.files import SUFFIXES as PICTURE_SUFFIXES

type Files = Mapping[Path, Path]
"""Each file with its subfolder."""


def find_inputs(place: PathName) -> Files:
    """The raws that a place stands for, or else its pictures and arrays."""
    return find_files(place, RAW_SUFFIXES, PLAIN_SUFFIXES | PICTURE_SUFFIXES, leave_out=is_truth)


def find_truths(place: PathName, inputs: Files) -> Files:
    """The truths that `isp synth` wrote there, or else all that could be one and is no input."""
    found = find_files(place, RAW_SUFFIXES | PLAIN_SUFFIXES | PICTURE_SUFFIXES)
    taken = set(map(real, inputs))
    chosen = [path for path in found if is_truth(path)]
    return {path: found[path] for path in chosen or found if real(path) not in taken}


def partners(inputs: Files, truths: Files) -> dict[Path, list[Path]]:
    """The truths that fit each input best. It has its partner if there is just one.

    Only where no stem is the same do stems with more at their end count, as `a_24db` does for `a`.
    """
    by_stem: dict[str, list[Path]] = {}
    for path in truths:
        by_stem.setdefault(_stem(path), []).append(path)
    exact, found = any(_stem(path) in by_stem for path in inputs), {}
    for path, subfolder in inputs.items():
        stem = _stem(path)
        ends = [] if exact else [match.start() for match in re.finditer(r"[._ -]", stem)]
        starts = (stem[:end] for end in [len(stem), *ends[::-1]])
        alike = next((by_stem[start] for start in starts if start in by_stem), [])
        found[path] = [truth for truth in alike if truths[truth] == subfolder] or alike
    return found


def _stem(path: Path) -> str:
    return path.name.removesuffix(TRUTH_ENDING) if is_truth(path) else path.stem
