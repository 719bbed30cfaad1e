"""`isp calibrate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import isp
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, find_files
from isp.cli.options import CFAOption, OverwriteOption
from isp.errors import SettingsError

PLOT = "calibration plot"


class Part(StrEnum):
    BLACK = "black"
    SHADING = "shading"
    COLOUR = "colour"
    NOISE = "noise"
    IMPORT = "import"


def calibrate(
    part: Annotated[
        Part, typer.Argument(help="import reads a libcamera or Raspberry Pi tuning file.")
    ],
    sources: Annotated[
        list[Path], typer.Argument(metavar="CAPTURE...", help="Or folders or wildcards.")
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
        typer.Option(help="colour: each chart's light. import: that of the shading."),
    ] = None,
    chart: Annotated[str, typer.Option(help="colour: the chart's edition, 2014 or 2005.")] = "2014",
    gain: Annotated[
        list[float] | None, typer.Option(help="noise: the gain of all captures, or of each.")
    ] = None,
    bits: Annotated[
        int | None,
        typer.Option(min=1, max=16, help="import: the sensor's depth. Default: the camera file's."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Calibrate black, shading, colour or noise from captures, into a camera file."""
    from isp.atomic import atomically
    from isp.batch import records
    from isp.batch.naming import check_distinct
    from isp.batch.outputs import Outputs, protect_inputs
    from isp_tuning.calibrate import camera_file

    own = isp.Camera.of(camera if camera.exists() else None)

    def is_plot(path: Path) -> bool:
        return (record := records.matching(path)) is not None and record.kind == PLOT

    sources = list(find_files(sources, RAW_SUFFIXES, PLAIN_SUFFIXES, leave_out=is_plot))
    protect_inputs(sources, [camera])
    if part is Part.IMPORT:
        _import(sources, camera, own, bits, temperature)
        return
    from isp_tuning.calibrate import black, colour, noise, shading
    from isp_tuning.calibrate.captures import Result

    plot = plot or camera.with_name(f"{camera.stem}_{part}.png")
    check_distinct([camera, plot])
    if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise SettingsError(f"--plot {plot}: give a .png, .pdf or .svg")
    given = {"cfa": cfa} if cfa else {}
    if cfa:
        isp.CFA.parse(cfa)
    own = own.model_copy(update=given)
    result: Result
    # The plot shows the camera file's values, so it is replaced with them, whatever the captures.
    outputs = Outputs({plot: PLOT}, inputs=[*sources, camera])
    with outputs.writing(overwrite, updating=camera):
        if part is Part.COLOUR:
            result = colour.calibrate(sources, own, temperature, _corners(corners), chart)
        elif part is Part.NOISE:
            result = noise.calibrate(sources, own, gain)
        else:
            result = (black if part is Part.BLACK else shading).calibrate(sources, own)
        with atomically(plot) as partial:
            result.plot().savefig(partial, format=plot.suffix[1:])
        camera_file.update(camera, given | result.values)
    print(f"{result.summary()}\nwrote {camera} and {plot}")


def _import(
    sources: list[Path],
    path: Path,
    camera: isp.Camera,
    bits: int | None,
    temperature: list[float] | None,
) -> None:
    from isp_tuning.calibrate import camera_file, libcamera

    bits = bits or (
        camera.layout.bits if camera.layout else round(camera.white_level or 0).bit_length()
    )
    if len(sources) > 1 or not bits:
        raise SettingsError(
            "import takes one tuning file, and --bits unless the camera file tells them"
        )
    imported = libcamera.read_tuning(sources[0], bits, *(temperature or [])[:1])
    white = {} if camera.layout or camera.white_level else {"white_level": 2**bits - 1}
    camera_file.update(path, imported.values | white)
    print(f"wrote {', '.join(k for k, v in imported.values.items() if v is not None)} to {path}")
    if imported.skipped:
        print(f"skipped {', '.join(imported.skipped)}")


def _corners(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        values = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        values = []
    if len(values) != 8:
        raise SettingsError(f"--corners {text}: give eight numbers, the x and y of four corners")
    return values
