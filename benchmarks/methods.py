"""Each demosaic method's time and quality, on sRGB pictures that are mosaicked as they are."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

import isp
from benchmarks.frames import Frames, patchwork, shape_of
from benchmarks.timing import BY_CFA, Command, joined, seconds
from isp.arrays import Floats
from isp.grid.cfa import BLOCKS, CFA
from isp.grid.region import Region
from isp.ops import Sample
from isp_tuning import metrics
from isp_tuning.evaluate.specs import method_settings

type Method = Callable[[Floats, str], Floats]
type Point = tuple[str, str, float, float]
OURS = ("bilinear", "lmmse", "directional", "remosaic", "base", "base, float32", "large")
# It holds 64 channels at full resolution, so it gets the frame in bands.
DEMOSAICNET_ROWS, DEMOSAICNET_MARGIN = 256, 32


def table(frames: Frames) -> Iterator[list[str]]:
    (small, large), truths, points = frames.sizes, frames.truths(), []
    yield [
        BY_CFA,
        "PSNR, dB",
        f"{small:g} MP, ms/MP",
        f"{large:g} MP, ms/MP",
        f"in `isp run fast`, {large:g} MP, s",
    ]
    methods = {name: partial(isp.demosaic, encoding="srgb", **_settings(name)) for name in OURS}
    for name, method in (methods | _peers()).items():
        cfas = list(BLOCKS) if name in OURS else ["bayer"]
        scores = [float(np.mean([_psnr(method, t, cfa) for t in truths])) for cfa in cfas]
        times = [[_milliseconds(method, cfa, size) for cfa in cfas] for size in frames.sizes]
        commands = [seconds(_command(frames, name, cfa)) for cfa in cfas if name in OURS]
        points += [(name, *point) for point in zip(cfas, times[1], scores)]
        yield [name, joined(scores, 2), *map(joined, times), joined(commands, 2)]
    if frames.options.plot:
        _plot(points, frames.options.plot)


def _settings(name: str) -> dict[str, str]:
    method, _, precision = name.partition(", ")
    return method_settings(method) | {"precision": precision or "auto"}


def _peers() -> dict[str, Method]:
    found: dict[str, Method] = {
        "OpenCV, edge-aware": lambda mosaic, _: (
            cv2.demosaicing((mosaic * 65535).astype(np.uint16), cv2.COLOR_BayerRGGB2RGB_EA)
            / np.float32(65535)
        )
    }
    with suppress(ImportError):
        import colour_demosaicing as colour

        found["colour-demosaicing, Malvar"] = lambda m, _: colour.demosaicing_CFA_Bayer_Malvar2004(
            m
        )
        found["colour-demosaicing, Menon"] = lambda m, _: colour.demosaicing_CFA_Bayer_Menon2007(m)
    with suppress(ImportError):
        import demosaicnet

        found["demosaicnet"] = partial(_demosaicnet, demosaicnet.BayerDemosaick().eval())
    return found


def _demosaicnet(network: Callable[..., object], mosaic: Floats, cfa: str) -> Floats:
    import torch

    # One more column makes it GRBG. The network returns 31 pixels less on each side.
    margin, (height, width) = DEMOSAICNET_MARGIN, mosaic.shape
    padded = np.pad(
        mosaic, [(margin, margin + height % 2), (margin + 1, margin + 1 + width % 2)], "reflect"
    )
    masks = Region.whole(padded.shape).grid.repeat(CFA.parse("GRBG").masks)
    planes = torch.tensor(padded[..., None] * masks).movedim(2, 0)[None]
    with torch.no_grad():
        tops = range(0, height, DEMOSAICNET_ROWS)
        bands = [network(planes[:, :, top : top + DEMOSAICNET_ROWS + 2 * margin]) for top in tops]
    rgb = torch.cat([band[0, :, 1:-1, 2:] for band in bands], 1)
    return rgb.movedim(0, 2).numpy()[:height, :width]


def _mosaic(picture: Floats, cfa: str) -> Floats:
    return Sample(CFA.parse(cfa)).map(picture, Region.whole(picture.shape[:2]).grid)[..., 0]


def _psnr(method: Method, truth: Floats, cfa: str) -> float:
    result = method(_mosaic(truth, cfa), cfa)
    return metrics.psnr(*((255 * rgb.clip(0, 1)).round() for rgb in (result, truth)))


def _milliseconds(method: Method, cfa: str, megapixels: float) -> float:
    mosaic = _mosaic(patchwork(shape_of(megapixels)), cfa)
    return 1e9 * seconds(partial(method, mosaic, cfa)) / mosaic.size


def _command(frames: Frames, name: str, cfa: str) -> Command:
    settings = (f"--set=demosaic.{key}={value}" for key, value in _settings(name).items())
    raw = frames.raw(cfa, frames.options.large)
    return Command("isp", "run", "fast", raw, "-o", frames.folder / "out", *settings)


def _plot(points: list[Point], path: Path) -> None:
    figure = Figure((11, 4.4), layout="constrained")
    for axes, cfa in zip(
        figure.subplots(1, 2, sharey=True, width_ratios=(3, 2)), ("bayer", "quad")
    ):
        for index, (name, _, time, score) in enumerate(p for p in points if p[1] == cfa):
            axes.plot(time, score, "o", color="C0" if name in OURS else "C1")
            above_or_below = 0, (-14 if index % 2 else 7)
            axes.annotate(
                name, (time, score), above_or_below, textcoords="offset points", ha="center"
            )
        axes.set(xscale="log", xlabel="milliseconds a megapixel", title=cfa.title())
        axes.margins(0.2, 0.08)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("PSNR, dB (isp in blue, peers in orange)")
    figure.savefig(path, dpi=90)
