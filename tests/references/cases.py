"""What each reference picture shows: a sample, the flaws put into it, and what develops it."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import isp
import rawfiles as rf
from isp import colour

SAMPLES = Path(__file__).parents[2] / "samples"
SAMPLE_BLACK, SAMPLE_WHITE = 256, 4095
WIDTH, HEIGHT = 64, 48

# The least that makes a photograph. Each stage's case adds to it, or sets one of its stages.
PLAIN = {
    "black_level": {},
    "white_balance": {},
    "demosaic": {"method": "bilinear", "denoise": 0},
    "ccm": {},
    "gamma": {},
}

# In int8, one feature that another processor rounds the other way changes the rounding of all
# around it. So these are stored in floats, and their result in int8 is held to wider bounds.
INT8_PIPELINES = ("binned", "full", "remosaic")

SHOT, READ = 6e-4, 4e-6
NOISE = {"noise": {"shot": SHOT, "read": READ}}
EXPOSURES = [[4, 1], [1, 4]]
SHADING = [[[1.9, 1.6, 1.5], [1.3, 1.3, 1.4]], [[1.2, 1.1, 1.0], [1.5, 1.7, 2.0]]]
_hue, _saturation = np.meshgrid(np.arange(6), np.arange(3) / 2, indexing="ij")
_table = np.dstack([8 * np.cos(_hue), 1.1 + 0.1 * np.sin(_hue), 1 - 0.2 * _saturation])
HUE_MAP = {50937: rf.numbers([6, 3, 1]), 50938: rf.numbers(_table, "f")}
LOOK_TABLE = {50981: rf.numbers([6, 3, 1]), 50982: rf.numbers(_table[::-1], "f")}
TONE_CURVE = {50940: rf.numbers([0, 0, 0.1, 0.16, 0.4, 0.6, 1, 1], "f")}
WARP = {51022: rf.opcodes((1, struct.pack(">I8d", 1, 0.97, 0.05, 0, 0, 0.001, 0, 0.5, 0.5)))}
CURVE = [[0, 0.05], [0.3, 0.22], [1, 1]]
DEFAULT_CROP = {50719: rf.numbers([6, 10]), 50720: rf.numbers([420, 280])}


def noisy(signal):
    deviation = np.sqrt(SHOT * signal.clip(0) + READ)
    return signal + deviation * np.random.default_rng(0).standard_normal(signal.shape)


def banded(signal):
    return signal + np.random.default_rng(1).normal(0, 0.004, (len(signal), 1))


def stuck(signal):
    signal[5::23, 7::29], signal[16::23, 20::29] = 1, 0
    return signal


def unequal(signal):
    return signal * rf.tiled([[1.08, 0.94], [0.97, 1.01]], signal.shape)


def exposed(factor):
    return lambda signal: signal * rf.tiled(np.atleast_2d(factor), signal.shape)


@dataclass(frozen=True)
class Case:
    pipeline: isp.Pipeline
    sample: str
    corner: tuple[int, int]
    """The left and top of the part of the result that is stored."""
    flaws: tuple[Callable, ...] = ()
    """Applied in turn to the sample's mosaic, on a scale of 0 to 1."""
    tags: dict = field(default_factory=dict)
    camera: dict = field(default_factory=dict)
    tagged: str | None = None
    """A wrong CFA for the file's tag."""
    reverse: bool = False
    """Whether the result is run back into a raw, and that is developed."""

    def render(self, folder):
        """The stored part, as 8-bit sRGB shaped (rows, columns, 3). A mosaic is grey."""
        sample = isp.read(SAMPLES / f"{self.sample}.dng")
        signal = (np.asarray(sample, float) - SAMPLE_BLACK) / (SAMPLE_WHITE - SAMPLE_BLACK)
        for flaw in self.flaws:
            signal = flaw(signal)
        cfa = self.tagged or sample.meta.cfa
        path = rf.write_dng(folder / "raw.dng", rf.codes(signal), cfa, self.tags)
        raw = isp.read(path, isp.Camera(**self.camera))
        if self.reverse:
            raw = self.pipeline.reverse(self.pipeline.run(raw), raw.meta)
        result = self.pipeline.run(raw, roi=(*self.corner, WIDTH, HEIGHT))
        pixels = result.pixels * np.ones(3)
        if result.meta.domain is not isp.Domain.DISPLAY_RGB:
            pixels = colour.encode(pixels)
        return (pixels.clip(0, 1) * 255).round().astype(np.uint8)


def plain(after=None, **stages):
    """`PLAIN` with these stages' parameters, and with those that it lacks after the named one."""
    pipeline = isp.Pipeline([{name: PLAIN[name] | stages.pop(name, {})} for name in PLAIN])
    for name, parameters in reversed(stages.items()):
        pipeline = pipeline.inserted({name: parameters}, after=after)
    return pipeline


def shipped(name, sample, corner):
    """On a dim, noisy raw that gives most of the pipeline's stages something to do."""
    flaws = exposed(0.5), unequal, noisy, stuck
    camera = NOISE | {"shading": SHADING, "orientation": 2}
    tags = HUE_MAP | LOOK_TABLE | WARP | DEFAULT_CROP
    overrides = {"demosaic.precision": "float32"} if name in INT8_PIPELINES else {}
    return Case(isp.Pipeline.load(name, overrides), sample, corner, flaws, tags, camera)


def method(name, sample, corner, **parameters):
    return Case(plain(demosaic={"method": name} | parameters), sample, corner)


FACE, BADGE, HELMET, EYE, CUP, ROCKET = (
    (190, 85),
    (130, 340),
    (335, 345),
    (140, 90),
    (310, 250),
    (290, 130),
)

# Of all cases, only five here and the method `unified` depend on the shipped networks.
PIPELINES = {
    "binned": shipped("binned", "photo", (100, 25)),
    "classical": shipped("classical", "photo", (175, 75)),
    "denoised": shipped("denoised", "photo", (175, 75)),
    "fast": shipped("fast", "nona", (80, 200)),
    "full": shipped("full", "photo", (175, 75)),
    "linear": shipped("linear", "nona", (80, 200)),
    "remosaic": shipped("remosaic", "qxq", ROCKET),
}

# The name up to a dot is the stage's.
STAGES = {
    "banding": Case(plain("black_level", banding={}), "photo", FACE, (noisy, banded), camera=NOISE),
    "bin": Case(plain("black_level", bin={}), "photo", (80, 35)),
    "black_level": Case(
        plain(black_level={"black": [260, 180, 220, 140], "white": 14000}), "photo", BADGE
    ),
    "block_gains": Case(plain("black_level", block_gains={}), "photo", FACE, (unequal,)),
    "ccm": Case(plain(ccm={"hue_map": True, "space": "display-p3"}), "photo", BADGE, tags=HUE_MAP),
    "cfa_detect": Case(isp.Pipeline(["cfa_detect", *plain().stages]), "nona", CUP, tagged="bayer"),
    "crop": Case(plain("ccm", crop={"box": [131, 77, 90, 70]}), "bayer", (0, 0), tags=DEFAULT_CROP),
    "crosstalk": Case(plain("black_level", crosstalk={"share": 0.5}), "photo", BADGE),
    "crosstalk.leak": Case(plain("black_level", crosstalk={"leak": 0.06}), "nona", CUP),
    "curve": Case(plain("gamma", curve={"points": CURVE, "blue": CURVE[::2]}), "photo", FACE),
    "defects": Case(
        plain("black_level", defects={"places": [[100, 150], [101, 150]]}), "bayer", EYE, (stuck,)
    ),
    "defects.missing": Case(
        plain("black_level", defects={"find": False}),
        "photo",
        FACE,
        (exposed(np.diag([0, -1, 0, -1]) + 1),),
        camera={"missing": [[1, 1], [3, 3]]},
    ),
    "demosaic": Case(
        plain(demosaic={"method": "lmmse", "denoise": 0.8}), "photo", FACE, (noisy,), camera=NOISE
    ),
    "denoise": Case(plain("demosaic", denoise={}), "bayer", EYE, (noisy,), camera=NOISE),
    "exposure": Case(plain("ccm", exposure={"auto": True}), "bayer", EYE, (exposed(0.15),)),
    "fringes": Case(plain("black_level", fringes={"red": 0.006, "blue": -0.004}), "photo", BADGE),
    "gamma": Case(plain(gamma={"curve": 1.8}), "photo", BADGE),
    "hdr_merge": Case(
        plain("black_level", hdr_merge={"exposures": EXPOSURES}),
        "photo",
        FACE,
        (exposed(EXPOSURES),),
    ),
    "highlights": Case(
        plain("demosaic", highlights={}, exposure={"stops": -1.3}), "photo", HELMET, (exposed(2.5),)
    ),
    "hue_saturation": Case(
        plain("ccm", hue_saturation={"saturation": 1.3, "hue": 10}), "photo", BADGE
    ),
    "lens_profile": Case(plain("demosaic", lens_profile={}), "photo", BADGE, tags=WARP),
    "lens_shading": Case(plain("black_level", lens_shading={"gains": SHADING}), "bayer", EYE),
    "local_tone": Case(plain("ccm", local_tone={"strength": 0.5}), "photo", HELMET),
    "look": Case(plain("ccm", look={}), "photo", BADGE, tags=LOOK_TABLE | TONE_CURVE),
    "lut": Case(plain("gamma", lut={"file": SAMPLES / "warm.cube"}), "photo", FACE),
    "mosaic": Case(plain().until("demosaic").inserted("mosaic", after="demosaic"), "photo", BADGE),
    "noise": Case(
        plain("black_level", noise={"shot": SHOT, "read": READ, "rows": 0.004}),
        "bayer",
        EYE,
        reverse=True,
    ),
    "orient": Case(plain("ccm", orient={"orientation": 6}), "bayer", (150, 140)),
    "resize": Case(plain("ccm", resize={"width": 72}), "nona", (4, 0)),
    "sharpen": Case(
        plain("gamma", demosaic={"denoise": 0.7}, sharpen={"amount": 1.5}), "bayer", EYE
    ),
    "tone": Case(
        plain("ccm", exposure={"stops": 1}).inserted("tone", after="gamma"), "photo", BADGE
    ),
    "white_balance": Case(plain(white_balance={"gains": "auto"}), "photo", BADGE),
}

METHODS = {
    "bilinear": method("bilinear", "qxq", ROCKET),
    "directional": method("directional", "bayer", EYE),
    "lmmse": method("lmmse", "nona", CUP),
    "remosaic": method("remosaic", "chart", (448, 464)),
    "unified": method("unified", "photo", BADGE, model="large"),
}

CASES = {
    f"{kind}-{name}": case
    for kind, cases in [("pipeline", PIPELINES), ("stage", STAGES), ("method", METHODS)]
    for name, case in cases.items()
}
