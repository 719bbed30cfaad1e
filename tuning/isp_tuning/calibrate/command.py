"""`isp calibrate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import isp
from isp.cli.console import note
from isp.cli.options import CFAOption, OverwriteOption
from isp.errors import SettingsError


class Part(StrEnum):
    BLACK = "black"
    WHITE = "white"
    CROSSTALK = "crosstalk"
    SHADING = "shading"
    COLOUR = "colour"
    NOISE = "noise"
    FRINGES = "fringes"
    IMPORT = "import"
    EXPORT = "export"


def calibrate(
    part: Annotated[
        Part,
        typer.Argument(
            help="import reads a libcamera tuning file. export writes a Raspberry Pi's."
        ),
    ],
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="CAPTURE...", help="Or folders or wildcards, or the tuning file."),
    ],
    camera: Annotated[
        Path, typer.Option(metavar="FILE", help="The camera file to update or make.")
    ],
    cfa: CFAOption = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: <camera>_<part>.png beside the camera file."),
    ] = None,
    corners: Annotated[
        str | None, typer.Option(metavar="X,Y,...", help="colour: the four corners of the patches.")
    ] = None,
    temperature: Annotated[
        list[float] | None,
        typer.Option(help="colour: each chart's light. import, export: that of the shading."),
    ] = None,
    chart: Annotated[str, typer.Option(help="colour: the chart's edition, 2014 or 2005.")] = "2014",
    gain: Annotated[
        list[float] | None, typer.Option(help="noise: the gain of all captures, or of each.")
    ] = None,
    bits: Annotated[
        int | None,
        typer.Option(min=1, max=16, help="import, export: the depth. Default: the camera file's."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="export: pisp (Raspberry Pi 5, the default) or bcm2835.")
    ] = None,
    base: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="export: a tuning file to take all other settings from."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Calibrate a sensor's levels, flaws, shading, colour or noise, into a camera file."""
    from isp.batch.naming import check_distinct
    from isp.batch.outputs import Outputs, protect_inputs
    from isp_tuning.calibrate import camera_file
    from isp_tuning.pictures import plot_files

    if not all(0 < value < 1e6 for value in [*(temperature or ()), *(gain or ())]):
        raise SettingsError("a temperature or a gain is a number above 0")
    if part is Part.EXPORT:
        light = temperature[0] if temperature else None
        _export(_only(sources), camera, bits, target, base, light, as_json, overwrite)
        return
    own = isp.Camera.of(camera if camera.exists() else None)
    sources = plot_files.find_captures(sources)
    protect_inputs(sources, [camera])
    if part is Part.IMPORT:
        _import(_only(sources), camera, own, bits, temperature, as_json)
        return
    from isp_tuning.calibrate import black, colour, crosstalk, fringes, noise, shading, white
    from isp_tuning.calibrate.captures import Result
    from isp_tuning.calibrate.chart import parse_corners

    plot = plot or camera.with_name(f"{camera.stem}_{part}.png")
    check_distinct([camera, plot])
    plot_files.check_suffix(plot)
    given = {"cfa": cfa} if cfa else {}
    if cfa:
        isp.CFA.parse(cfa)
    before, own = own, own.model_copy(update=given)
    result: Result
    # The plot shows the camera file's values, so it is replaced with them, whatever the captures.
    outputs = Outputs({plot: plot_files.CALIBRATION}, inputs=[*sources, camera])
    with outputs.writing(overwrite, updating=camera):
        if part is Part.COLOUR:
            result = colour.calibrate(sources, own, temperature, parse_corners(corners), chart)
        elif part is Part.NOISE:
            result = noise.calibrate(sources, own, gain)
        else:
            steps = {
                Part.BLACK: black,
                Part.WHITE: white,
                Part.CROSSTALK: crosstalk,
                Part.SHADING: shading,
                Part.FRINGES: fringes,
            }
            result = steps[part].calibrate(sources, own)
        plot_files.save(result.plot(), plot)
        camera_file.update(camera, given | result.values)
    text = f"{result.summary()}\nwrote {camera} and {plot}"
    facts = {"camera": str(camera), "plot": str(plot), **result.figures()}
    _report(text, facts if as_json else None, before, given | result.values, result.notes)


def _report(
    text: str,
    facts: dict[str, Any] | None,
    before: isp.Camera,
    values: dict[str, Any],
    notes: tuple[str, ...] = (),
) -> None:
    """Print `facts` as JSON, or else `text`, and name the steps that `values` have made stale."""
    from isp_tuning.calibrate.staleness import stale_steps

    stale = stale_steps(before, values)
    for each in notes:
        note(each)
    for step, causes in stale.items():
        note(f"{step} is now stale, since {' and '.join(causes)} changed: calibrate it again")
    if facts is not None:
        text = json.dumps(facts | {"values": values, "notes": notes, "stale": list(stale)})
    print(text)


def _only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise SettingsError("import and export take one tuning file")
    return paths[0]


def _bits(camera: isp.Camera, given: int | None) -> int:
    known = camera.layout.bits if camera.layout else round(camera.white_level or 0).bit_length()
    if not (given or known):
        raise SettingsError("give --bits, since the camera file has no layout or white_level")
    return given or known


def _import(
    source: Path,
    path: Path,
    camera: isp.Camera,
    bits: int | None,
    temperature: list[float] | None,
    as_json: bool,
) -> None:
    from isp_tuning.calibrate import camera_file, libcamera

    bits, layout = _bits(camera, bits), camera.layout
    shape = (layout.height, layout.width) if layout else None
    light = temperature[0] if temperature else libcamera.DEFAULT_TEMPERATURE
    imported = libcamera.read_tuning(source, bits, light, shape)
    white = {} if camera.layout or camera.white_level else {"white_level": 2**bits - 1}
    camera_file.update(path, imported.values | white)
    text = f"wrote {', '.join(k for k, v in imported.values.items() if v is not None)} to {path}"
    text += f"\nskipped {', '.join(imported.skipped)}" * bool(imported.skipped)
    facts = {"camera": str(path), "skipped": imported.skipped}
    notes = imported.notes
    if camera.white_balance and imported.values.get("illuminants"):
        notes += (f"white_balance in {path} overrides the imported curve: delete it to use that",)
    _report(text, facts if as_json else None, camera, imported.values | white, notes)


def _export(
    output: Path,
    path: Path,
    bits: int | None,
    target: str | None,
    base: Path | None,
    temperature: float | None,
    as_json: bool,
    overwrite: bool,
) -> None:
    from isp.atomic import write_whole
    from isp.batch.outputs import Outputs
    from isp_tuning.calibrate import libcamera

    camera = isp.Camera.load(path)
    exported = libcamera.pi_tuning(camera, _bits(camera, bits), target, base, temperature)
    with Outputs({output: "tuning file"}, inputs=[path, base or path]).writing(overwrite):
        write_whole(output, exported.text)
    text = f"wrote {', '.join(exported.algorithms)} to {output}"
    text += f"\nskipped {', '.join(exported.skipped)}" * bool(exported.skipped)
    facts = {"tuning": str(output), "algorithms": exported.algorithms, "skipped": exported.skipped}
    _report(text, facts if as_json else None, camera, {}, exported.notes)
