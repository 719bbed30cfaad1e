"""Summarises a raw frame: its CFA, levels and colour, and the corrections that are pending."""

from typing import Any

import numpy as np
from PIL.ExifTags import Base

from isp.config.registry import STAGES
from isp.model.detection import detect_cfa
from isp.model.frame import Frame


def info(frame: Frame) -> dict[str, Any]:
    """The facts that `isp info --json` prints of a raw frame, as plain data.

    Sizes are in pixels and levels in sensor codes. `white_balance` is the gains of red, green and
    blue, `ccm` a 3x3 matrix, `baseline_exposure` in stops, and `corrections` names what is pending.
    """
    meta = STAGES.load("cfa_detect")().correct_metadata(frame)
    found = detect_cfa(np.asarray(frame)) if meta.cfa else None
    neutral = np.ones(3) if meta.capture.neutral is None else meta.capture.neutral
    pending = {
        "linearisation": meta.sensor.levels.linearisation_ops or meta.sensor.levels.normalised_ops,
        "bad pixels": len(meta.sensor.defects.places),
        "missing sites": len(meta.sensor.defects.sites) or meta.sensor.missing,
        "split exposures": meta.sensor.exposures is not None,
        "block gains": meta.sensor.block_gains,
        "lens shading": meta.sensor.shading,
        "lens profile": meta.geometry.corrections,
        "hue map": meta.capture.profile and meta.capture.profile.hue_map(neutral) is not None,
        "look table": meta.capture.look.table is not None,
        "tone curve": meta.capture.look.tone_curve is not None,
        "gain table": meta.capture.look.gain_table,
    }
    return {
        "camera": " ".join(
            meta.capture.exif.get(tag, "") for tag in (Base.Make, Base.Model)
        ).strip(),
        "width": meta.shape[1],
        "height": meta.shape[0],
        "channels": meta.channels,
        "cfa": meta.cfa and str(meta.cfa),
        "cfa_decided_by": meta.cfa and meta.sensor.cfa_source,
        "cfa_as_given": frame.meta.cfa and str(frame.meta.cfa),
        "cfa_in_pixels": found
        and {
            "name": found.name,
            "block": found.block,
            "offset": list(found.offset),
            "confidence": found.confidence,
        },
        "black_level": meta.sensor.levels.black.squeeze().tolist(),
        "white_level": meta.sensor.levels.white.squeeze().tolist(),
        "white_balance": None
        if meta.capture.neutral is None
        else (neutral.max() / neutral).tolist(),
        "ccm": meta.capture.profile and meta.capture.profile.matrix(neutral).tolist(),
        "noise": meta.noise
        and {"shot": meta.noise.shot.tolist(), "read": meta.noise.read.tolist()},
        "baseline_exposure": meta.capture.baseline_exposure,
        "orientation": meta.geometry.orientation,
        "crop": meta.geometry.crop and meta.geometry.crop._asdict(),
        "corrections": [name for name, present in pending.items() if present],
        "notices": list(meta.notices),
    }
