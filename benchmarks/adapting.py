"""What `isp adapt` gains on sensors with flaws that no stage models and no training has shown.

python -m benchmarks.adapting FOLDER [--cfa CFA] [--model NAME] [--steps N] [--flaws FLAW...]

Half of the pictures make the capture that is adapted to. The others are scored, through `linear`.
"""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import cv2
import numpy as np

import isp
from isp.arrays import Floats
from isp.grid.region import Region
from isp_tuning import metrics
from isp_tuning.adapt.adaptation import STEPS, adapt_model
from isp_tuning.evaluate.protocols import EXPOSURE, photograph, unrender
from isp_tuning.evaluate.truth import shown
from isp_tuning.pictures.files import find_pictures, read_picture
from isp_tuning.synth.standard_camera import BLACK, WHITE, noise_terms

CELL, DOWN, ACROSS = 240, 3, 4
SHOT, LENS_BLUR = 1e-4, 0.6


def flawless(signal: Floats, cfa: isp.CFA) -> Floats:
    return signal


def bent(signal: Floats, cfa: isp.CFA) -> Floats:
    """Each site of the period has a response curve of its own, as from unequal wells."""
    return 0.1 * (signal / 0.1) ** (1 + _by_site(signal, cfa, 0.06))


def lag(signal: Floats, cfa: isp.CFA) -> Floats:
    """Every second column keeps 15% of the sample that was read before it."""
    share = 0.15 * (np.arange(signal.shape[1]) % 2)[:, None]
    return signal + share * (np.roll(signal, 1, 1) - signal)


def offsets(signal: Floats, cfa: isp.CFA) -> Floats:
    """Each site of the period has a black level of its own, which the file does not state."""
    return signal + _by_site(signal, cfa, 0.003)


FLAWS = {flaw.__name__: flaw for flaw in (flawless, bent, lag, offsets)}


def _by_site(signal: Floats, cfa: isp.CFA, deviation: float) -> Floats:
    """Random values whose mean over each colour is 0."""
    values = np.random.default_rng(0).normal(0, deviation, cfa.period)
    for colour in range(3):
        values[cfa.tile == colour] -= values[cfa.tile == colour].mean()
    return Region.whole(signal.shape[:2]).grid.repeat(values[..., None])


def scene_of(paths: list[Path]) -> Floats:
    """A patchwork of the pictures' middles in linear sRGB, through a soft lens."""
    cells = []
    for index in np.linspace(0, len(paths) - 1, DOWN * ACROSS).round().astype(int):
        picture = read_picture(paths[index])
        top, left = ((side - CELL) // 2 for side in picture.shape[:2])
        cells.append(picture[top : top + CELL, left : left + CELL])
    whole = np.vstack([np.hstack(cells[row::DOWN]) for row in range(DOWN)])
    return cv2.GaussianBlur(EXPOSURE * unrender(whole), (0, 0), LENS_BLUR)


def captured(scene: Floats, cfa: isp.CFA, flaw: str, seed: int) -> isp.Frame:
    raw, noise = photograph(scene, cfa, 0, seed), noise_terms(SHOT)
    signal = FLAWS[flaw]((raw.pixels - np.float32(BLACK)).clip(0) / (WHITE - BLACK), cfa)
    deviation = np.sqrt(noise.shot * signal.clip(0) + noise.read)
    codes = BLACK + (WHITE - BLACK) * np.random.default_rng(seed).normal(signal, deviation)
    codes = codes.round().clip(0, WHITE).astype(np.uint16)
    return isp.Frame(codes, raw.meta.replace(noise=noise.model()))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cfa", type=isp.CFA.parse, default="quad")
    parser.add_argument("--model", default="base")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--flaws", nargs="+", choices=FLAWS, default=list(FLAWS))
    options = parser.parse_args()
    paths = find_pictures([options.folder])
    seen, unseen = scene_of(paths[::2]), scene_of(paths[1::2])
    truth = shown(isp.Pipeline(["gamma"]).plan(isp.Frame.from_rgb(unseen, isp.Domain.WORKING_RGB)))
    print("| flaw | before, dB | after, dB | pattern, codes | CPU s |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        for flaw in options.flaws:
            capture, weights = Path(scratch, f"{flaw}.dng"), Path(scratch, f"{flaw}.safetensors")
            isp.write(captured(seen, options.cfa, flaw, 0), capture)
            start = process_time()
            result = adapt_model(capture, weights, model=options.model, steps=options.steps)
            seconds, raw = process_time() - start, captured(unseen, options.cfa, flaw, 1)
            before, after = (
                metrics.psnr(shown(isp.Pipeline.load("linear", settings).plan(raw)), truth)
                for settings in ({"demosaic.model": str(m)} for m in (options.model, weights))
            )
            pattern = f"{255 * result.before:.2f} to {255 * result.after:.2f}"
            print(
                f"| {flaw} | {before:.2f} | {after:.2f} | {pattern} | {seconds:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
