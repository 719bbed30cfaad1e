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
    neutral = np.ones(3) if meta.neutral is None else meta.neutral
    pending = {
        "linearisation": meta.levels.linearisation_ops or meta.levels.normalised_ops,
        "bad pixels": len(meta.defects.places) or meta.defects.tile is not None,
        "lens shading": meta.shading,
        "lens profile": meta.corrections,
        "hue map": meta.profile and meta.profile.hue_map(neutral) is not None,
        "look table": meta.look.table is not None,
        "tone curve": meta.look.tone_curve is not None,
        "gain table": meta.look.gain_table,
    }
    return {
        "camera": " ".join(meta.exif.get(tag, "") for tag in (Base.Make, Base.Model)).strip(),
        "width": meta.shape[1],
        "height": meta.shape[0],
        "channels": meta.channels,
        "cfa": meta.cfa and str(meta.cfa),
        "cfa_decided_by": meta.cfa and meta.cfa_source,
        "cfa_as_given": frame.meta.cfa and str(frame.meta.cfa),
        "cfa_in_pixels": found
        and {
            "name": found.name,
            "block": found.block,
            "offset": list(found.offset),
            "confidence": found.confidence,
        },
        "black_level": meta.levels.black.squeeze().tolist(),
        "white_level": meta.levels.white.squeeze().tolist(),
        "white_balance": None if meta.neutral is None else (neutral.max() / neutral).tolist(),
        "ccm": meta.profile and meta.profile.matrix(neutral).tolist(),
        "noise": meta.noise
        and {"shot": meta.noise.shot.tolist(), "read": meta.noise.read.tolist()},
        "baseline_exposure": meta.baseline_exposure,
        "orientation": meta.orientation,
        "crop": meta.crop and meta.crop._asdict(),
        "corrections": [name for name, present in pending.items() if present],
        "notices": list(meta.notices),
    }
