"""`isp info`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import isp
from isp.cli.options import CameraOption, CFAOption, FrameOption


def info(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A raw file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    camera: CameraOption = None,
    cfa: CFAOption = None,
    frame: FrameOption = None,
) -> None:
    """Show a raw file's CFA, levels and colour, and what is pending."""
    facts = {"file": str(source), **isp.info(isp.read(source, camera, cfa, frame))}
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
