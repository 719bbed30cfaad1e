"""A written DNG's compression, preview and lights."""

from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile

import isp
import rawfiles as rf
from isp import colour
from isp.model.profile import Profile


def noisy_codes(shape, channels):
    """With the largest differences that 16 bits can have."""
    codes = np.random.default_rng(0).integers(0, 2**16, (*shape, channels), np.uint16)
    codes[:2, :12] = np.array([0, 0, 32768, 32768, 0, 0, 65535, 65535, 0, 0, 1, 1])[:, None]
    return codes


@pytest.mark.parametrize("shape", [(48, 48), (40, 64), (38, 50), (301, 523)])
@pytest.mark.parametrize("channels", [1, 3])
def test_compression_loses_nothing_here_or_in_libraw(tmp_path, shape, channels):
    meta = isp.Camera(white_level=65535, white_balance=(2, 1, 2)).metadata("bayer", shape)
    codes, path = noisy_codes(shape, channels), tmp_path / "a.dng"
    isp.write(isp.Frame(codes, meta if channels == 1 else meta.as_rgb()), path)
    np.testing.assert_array_equal(isp.read(path).pixels, codes)
    np.testing.assert_array_equal(np.atleast_3d(tifffile.imread(path)), codes)
    with rawpy.imread(str(path)) as raw:
        np.testing.assert_array_equal(np.atleast_3d(raw.raw_image)[..., :3], codes)


@pytest.mark.parametrize("stages", [[], ["black_level", "white_balance", "demosaic"]])
def test_a_dng_is_compressed_and_previews_its_crop(dng, scene, stages):
    source = dng(rf.codes(rf.sensor(scene, "quad")), "quad", {50720: rf.numbers([144, 96])})
    plan = isp.Pipeline(stages).plan(isp.read(source))
    isp.write(plan, path := source.with_name("out.dng"))
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        assert sum(page.databytecounts) < 0.9 * np.prod(page.chunked) * np.prod(page.chunks) * 2
    with rawpy.imread(str(path)) as raw:
        preview = imagecodecs.jpeg_decode(raw.extract_thumb().data) / 255
    assert abs(preview - colour.encode(scene[:96, :144])).mean() < 0.02


def lights(temperatures):
    rng = np.random.default_rng(0)
    for kelvin in temperatures:
        ccm = np.eye(3) * 1.6 - 0.2 + rng.normal(0, 0.05, (3, 3))
        yield {
            "temperature": kelvin,
            "white_balance": ((kelvin / 2000) ** 0.7, 1, (9000 / kelvin) ** 0.9),
            "ccm": (ccm / ccm.sum(1, keepdims=True)).tolist(),
        }


@pytest.mark.parametrize("temperatures", [[4000], [2300, 2850], [2300, 2850, 4000, 5000, 7500]])
@pytest.mark.parametrize("shot", [0, -1])
def test_a_camera_files_lights_survive(tmp_path, temperatures, shot):
    given = list(lights(temperatures))
    camera = isp.Camera(
        white_level=4095, illuminants=given, white_balance=given[shot]["white_balance"]
    )
    frame = isp.Frame(np.zeros((32, 32, 1), np.uint16), camera.metadata("bayer", (32, 32)))
    isp.write(frame, path := tmp_path / "a.dng")
    profile = isp.read(path).meta.capture.profile
    for light in given:
        matrix = profile.matrix(1 / np.array(light["white_balance"]))
        np.testing.assert_allclose(matrix, light["ccm"], atol=1e-6)
    # As another reader sees the file.
    path.write_bytes(path.read_bytes().replace(b"isp\0{", b"any\0{"))
    seen = isp.read(path).meta.capture
    assert [light.temperature for light in seen.profile.calibrations] == [2850, 6500]
    np.testing.assert_allclose(seen.profile.matrix(seen.neutral), given[shot]["ccm"], atol=1e-3)


def test_a_light_without_a_code_keeps_its_temperature(dng, scene):
    frame = isp.read(source := dng(rf.codes(rf.sensor(scene, "bayer")), "bayer"))
    first = frame.meta.capture.profile.calibrations[0]
    profile = Profile(tuple(replace(first, temperature=kelvin) for kelvin in (2300, 2850)))
    isp.write(isp.Frame(frame.pixels, frame.meta.replace(profile=profile)), source.with_stem("b"))
    found = isp.read(source.with_stem("b")).meta.capture.profile.calibrations
    assert [light.temperature for light in found] == pytest.approx([2300, 2850], abs=2)
