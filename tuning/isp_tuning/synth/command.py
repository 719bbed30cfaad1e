"""`isp synth`."""

from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from zlib import crc32

import typer

import isp
from isp.cli.destinations import destinations, spare
from isp.cli.main import complain
from isp.cli.options import CFAOption, SetOption, parse_settings
from isp.errors import IspError


class Format(StrEnum):
    DNG = "dng"
    RAW = "raw"
    NPY = "npy"


def synth(
    pipeline: Annotated[str, typer.Argument(help="The pipeline to run in reverse.")],
    pictures: Annotated[list[Path], typer.Argument(metavar="PICTURE...", help="Or folders.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    cfa: CFAOption = None,
    camera: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A camera file or a real raw. Default: drawn at random."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    kind: Annotated[Format, typer.Option("--format", help="raw is a dump.")] = Format.DNG,
    bits: Annotated[int | None, typer.Option(min=8, max=16, help="Default: the camera's.")] = None,
    blur: Annotated[float, typer.Option(help="The lens's deviation, in pixels.")] = 0,
    shading: Annotated[float, typer.Option(help="Stops lost in the corners.")] = 0,
    block_gains: Annotated[float, typer.Option(help="The deviation of photosites' gains.")] = 0,
    crosstalk: Annotated[float, typer.Option(help="The share spread over the block.")] = 0,
    noise: Annotated[bool, typer.Option(help="Shot and read noise.")] = True,
    shot: Annotated[float | None, typer.Option(help="Variance is shot x signal + read.")] = None,
    read: Annotated[float | None, typer.Option(help="Default, like shot: the camera's.")] = None,
    row_noise: Annotated[float, typer.Option(help="The deviation of each row's offset.")] = 0,
    defects: Annotated[float, typer.Option(help="The share of stuck samples.")] = 0,
    overexpose: Annotated[float, typer.Option(help="Stops, to make highlights clip.")] = 0,
    clip: Annotated[bool, typer.Option(help="To 0 and the white level.")] = True,
    quantise: Annotated[bool, typer.Option(help="To whole codes.")] = True,
    settings: SetOption = None,
    jobs: Annotated[int, typer.Option(min=1, help="Pictures at a time.")] = 2,
) -> None:
    """Make raws, with their ground truth, from ordinary pictures."""
    given = dict(locals())
    from isp.documents import Document
    from isp_tuning.picture_files import find_files, read_picture
    from isp_tuning.synth.effects import Effects
    from isp_tuning.synth.files import companions, write_capture
    from isp_tuning.synth.synthesis import Synthesis

    effects = Document(None).validate(Effects, {key: given[key] for key in Effects.model_fields})
    chain = isp.Pipeline.load(pipeline, parse_settings(settings))
    synthesis = Synthesis(chain, cfa, _camera(camera) if camera else None, effects, bits)
    sources = find_files(pictures)
    targets = destinations(sources, f"{output}/", f".{kind}")
    spare([camera] if camera else [], (path for t in targets for path in (t, *companions(t))))

    def make(source: Path, target: Path) -> bool:
        try:
            # By name, so that adding a picture changes no other.
            capture = synthesis(read_picture(source), (seed, crc32(bytes(Path(target.stem)))))
            capture.parameters.update(picture=source.name, pipeline=chain.name, seed=seed)
            write_capture(capture, target)
        except IspError as error:
            complain(error, source)
            return False
        return True

    with ThreadPoolExecutor(jobs) as pool:
        try:
            made = sum(pool.map(make, sources, targets))
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"wrote {made} of {len(sources)} raws to {output}")
    if made < len(sources):
        raise typer.Exit(1)


def _camera(path: Path) -> Any:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return isp.Camera.load(path)
    return isp.Pipeline(["cfa_detect"]).plan(isp.read(path)).meta
