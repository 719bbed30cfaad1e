"""`isp info`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import isp
from isp.cli.options import CameraOption, CFAOption
from isp.config.registry import STAGES


def info(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A raw file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    camera: CameraOption = None,
    cfa: CFAOption = None,
) -> None:
    """Show a raw file's CFA, levels and colour, and what is pending."""
    facts = {"file": str(source), **_facts(isp.read(source, camera, cfa))}
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    for key, value in facts.items():
        if value not in (None, [], ""):
            print(f"{key.replace('_', ' '):20}{_plain(value)}")


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(each)}" for key, each in value.items() if each is not None)
    if isinstance(value, list):
        return ("; " if isinstance(value[0], list | str) else " ").join(map(_plain, value))
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _facts(frame: isp.Frame) -> dict[str, Any]:
    import numpy as np
    from PIL.ExifTags import Base

    meta = STAGES.load("cfa_detect")().correct_metadata(frame)
    found = isp.detect_cfa(np.asarray(frame)) if meta.cfa else None
    neutral = np.ones(3) if meta.capture.neutral is None else meta.capture.neutral
    pending = {
        "linearisation": meta.sensor.levels.linearisation_ops or meta.sensor.levels.normalised_ops,
        "bad pixels": meta.sensor.defects,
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
