"""What `isp synth` writes for each picture: the raw, its ground truth, and its parameters."""

import json
from os import fsencode
from pathlib import Path
from zlib import crc32

import numpy as np

import isp
from isp.atomic import write_whole
from isp.batch.item import Item
from isp.config.documents import FORMAT_VERSION, dump
from isp.errors import OutputError
from isp_tuning.pictures.files import read_picture
from isp_tuning.synth.synthesis import Capture, Synthesis


def make(synthesis: Synthesis, seed: int, item: Item) -> None:
    # Seeded by name, so that adding a picture changes no other.
    capture = synthesis(read_picture(item.source), (seed, crc32(fsencode(item.outputs[0].stem))))
    capture.parameters.update(picture=item.source.name, pipeline=synthesis.pipeline.name, seed=seed)
    write_capture(capture, item.outputs[0])


def companions(path: Path) -> tuple[Path, Path, Path]:
    """Where the truth, the parameters and the camera file of a raw go."""
    return (
        path.with_suffix(".truth.npy"),
        path.with_suffix(".json"),
        path.with_suffix(".camera.yaml"),
    )


def write_capture(capture: Capture, path: Path) -> None:
    """As a .dng, as .npy, or as a .raw dump of 16-bit little-endian words."""
    codes, camera = np.asarray(capture.raw), dict(capture.parameters["camera"])
    if path.suffix != ".npy" and (codes != codes.round().clip(0, 65535)).any():
        raise OutputError(f"{path.suffix} holds whole codes from 0 to 65535: use --format npy")
    if path.suffix == ".raw":
        bits = int(np.ceil(np.log2(camera["white_level"] + 1)))
        camera["layout"] = {
            "width": codes.shape[1],
            "height": len(codes),
            "bits": bits,
            "packing": "u16le",
        }
        write_whole(path, codes.astype("<u2").tobytes())
    else:
        isp.write(capture.raw, path)
    truth_path, parameters_path, camera_path = companions(path)
    isp.write(isp.Frame.from_rgb(capture.truth, isp.Domain.CAMERA_RGB), truth_path)
    write_whole(parameters_path, json.dumps(capture.parameters, indent=1))
    write_whole(camera_path, dump({"version": FORMAT_VERSION} | camera))
