"""Turns picture files into raws with their ground truth and parameters, as `isp synth` does."""

import json
from collections.abc import Mapping
from functools import partial
from os import fsencode
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

import isp
from isp.atomic import write_whole
from isp.batch.finding import PathName, Places, as_paths
from isp.batch.inputs import existing_files, load_pipeline
from isp.batch.item import Item, Outcome
from isp.batch.naming import output_paths
from isp.batch.outputs import Outputs
from isp.batch.records import settings_digest
from isp.batch.runner import Batch
from isp.config.camera import Camera
from isp.config.documents import FORMAT_VERSION, dump
from isp.engine.pipeline import Pipeline
from isp.errors import OutputError, SettingsError, unknown
from isp.model.metadata import Metadata
from isp_tuning.pictures.files import find_pictures, read_picture
from isp_tuning.synth.effects import Effects
from isp_tuning.synth.synthesis import Capture, Synthesis

SUFFIXES = ("dng", "raw", "npy")
KIND = "synthetic raw"


def synthesise_files(
    pipeline: Pipeline | PathName,
    pictures: Places,
    output: PathName,
    *,
    overrides: Mapping[str, Any] | None = None,
    cfa: str | None = None,
    camera: Camera | PathName | None = None,
    effects: Effects | None = None,
    bits: int | None = None,
    seed: int = 0,
    suffix: str = "dng",
    burst: int = 0,
    batch: Batch | None = None,
) -> list[Outcome[None]]:
    """Writes each picture's raw, truth, camera file and parameters into the folder `output`.

    `pictures` are files, folders or wildcards. `camera` is a camera file or a real raw, and
    `suffix` is `dng`, `raw` or `npy`. A `burst` of so many frames goes into a folder beside the
    raw. `Synthesis` describes the rest.
    """
    if suffix not in SUFFIXES:
        raise SettingsError(unknown("format", suffix, SUFFIXES))
    chain, dependencies = load_pipeline(pipeline, overrides)
    dependencies += existing_files(camera)
    synthesis = Synthesis(chain, cfa, _load_camera(camera), effects or Effects(), bits)
    # A camera from a file counts by the file's content. The format is left out, so that the raws
    # of one capture may stand side by side in several formats.
    options = chain, cfa, camera if isinstance(camera, Camera) else None, synthesis.effects, bits
    settings = settings_digest(options, seed, burst, files=dependencies)
    sources, items = find_pictures(as_paths(pictures)), []
    raws = output_paths([(source, Path(output)) for source in sources], f".{suffix}")
    for source, raw in zip(sources, raws):
        files = dict.fromkeys([raw, *companions(raw), *burst_paths(raw, burst)], KIND)
        formats = {raw.with_suffix(f".{other}"): KIND for other in SUFFIXES}
        formats |= dict.fromkeys(_burst_folder(raw).glob("[0-9]*"), KIND)
        items.append(Item(source, Outputs(files, [source], dependencies, settings, formats)))
    return (batch or Batch()).run(partial(_synthesise, synthesis, seed, burst), items)


def _load_camera(given: Camera | PathName | None) -> Camera | Metadata | None:
    if given is None or isinstance(given, Camera):
        return given
    if Path(given).suffix.lower() in (".yaml", ".yml", ".json"):
        return Camera.load(given)
    return Pipeline(["cfa_detect"]).plan(isp.read(given)).meta


def _synthesise(synthesis: Synthesis, seed: int, burst: int, item: Item) -> None:
    # Seeded by name, so that adding a picture changes no other.
    shoot = partial(synthesis, read_picture(item.source), (seed, crc32(fsencode(item.output.stem))))
    capture = shoot()
    capture.parameters.update(picture=item.source.name, pipeline=synthesis.pipeline.name, seed=seed)
    write_capture(capture, item.output)
    for index, path in enumerate(burst_paths(item.output, burst)):
        _write_raw(shoot(index).raw if index else capture.raw, path)


def burst_paths(raw: Path, count: int) -> list[Path]:
    """The paths of the frames of a raw's burst, which sort in their order."""
    digits = len(str(count - 1))
    return [_burst_folder(raw) / f"{index:0{digits}}{raw.suffix}" for index in range(count)]


def _burst_folder(raw: Path) -> Path:
    return raw.with_name(f"{raw.stem}_burst")


def companions(path: Path) -> tuple[Path, Path, Path]:
    """The paths of a raw's ground truth, parameters and camera file."""
    return (
        path.with_suffix(".truth.npy"),
        path.with_suffix(".json"),
        path.with_suffix(".camera.yaml"),
    )


def write_capture(capture: Capture, path: Path) -> None:
    """Writes a raw (.dng, .npy, or .raw in 16-bit little-endian words) and its companions."""
    codes, camera = np.asarray(capture.raw), dict(capture.parameters["camera"])
    _write_raw(capture.raw, path)
    if path.suffix == ".raw":
        bits = int(np.ceil(np.log2(camera["white_level"] + 1)))
        camera["layout"] = {
            "width": codes.shape[1],
            "height": len(codes),
            "bits": bits,
            "packing": "u16le",
        }
    truth_path, parameters_path, camera_path = companions(path)
    isp.write(isp.Frame.from_rgb(capture.truth, isp.Domain.CAMERA_RGB), truth_path)
    write_whole(parameters_path, json.dumps(capture.parameters, indent=1))
    write_whole(camera_path, dump({"version": FORMAT_VERSION} | camera))


def _write_raw(raw: isp.Frame, path: Path) -> None:
    codes = np.asarray(raw)
    if path.suffix != ".npy" and (codes != codes.round().clip(0, 65535)).any():
        raise OutputError(f"{path.suffix} holds whole codes from 0 to 65535: use --format npy")
    if path.suffix == ".raw":
        write_whole(path, codes.astype("<u2").tobytes())
    else:
        isp.write(raw, path)
