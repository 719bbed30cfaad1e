"""Vendor raws, and what LibRaw knows of them but applies only when it develops."""

import numpy as np
import pytest
import rawpy

import isp
import rawfiles as rf
import vendorfiles
from isp.io import vendor


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "raw").write_bytes(data)
        return tmp_path / "raw"

    return save


def test_libraw_and_our_reader_agree_on_a_bayer_file(dng, scene):
    tags = {274: rf.numbers(6, "H"), 271: ("s", 0, "Maker"), 272: ("s", 0, "Model")}
    path = dng(rf.codes(rf.sensor(np.rot90(scene), "GBRG")), "GBRG", tags)
    frame = vendor.read(path, path.read_bytes()[:64], headerless=True)
    rf.assert_shows(isp.Pipeline.load("linear").run(frame), scene)


def test_samples_that_the_camera_has_balanced_are_not_balanced_again(saved, scene):
    scene[:48, :48] = 0.4
    signal = rf.sensor(scene, "bayer") * 12000
    single = rf.develop(saved(vendorfiles.nef(signal.astype(np.uint16), rf.GAINS, False)))
    balanced = signal * rf.mosaic(np.broadcast_to(rf.GAINS, scene.shape), "bayer")
    multiple = rf.develop(saved(vendorfiles.nef(balanced.astype(np.uint16), rf.GAINS, True)))
    assert np.ptp(np.asarray(multiple)[24, 24]) < 0.002
    rf.assert_shows(multiple, np.asarray(single))


def test_equal_gains_give_libraws_colours(saved, scene):
    balanced = rf.sensor(scene, "bayer") * rf.mosaic(
        np.broadcast_to(rf.GAINS, scene.shape), "bayer"
    )
    path = saved(vendorfiles.nef((balanced * 12000).astype(np.uint16), np.ones(3), False))
    plain = {"gamma": (1, 1), "no_auto_bright": True, "adjust_maximum_thr": 0, "output_bps": 16}
    with rawpy.imread(str(path)) as raw:
        white = raw.camera_white_level_per_channel[0]
        expected = raw.postprocess(use_camera_wb=True, user_sat=white, **plain) / 65535
    ours = np.asarray(rf.develop(path)).clip(0, 1)
    assert np.percentile(abs(ours - expected), 75) < 0.003


def test_phase_one_loses_its_black_level(saved, scene):
    signal = (rf.sensor(scene, "bayer") * 50000).astype(np.uint16)[:-1, :-1]
    row_black = np.arange(len(signal)) % 9
    frame = isp.read(
        saved(vendorfiles.iiq(signal + 1024 + row_black[:, None], rf.GAINS, 1024, row_black))
    )
    np.testing.assert_array_equal(frame, signal)
    assert not frame.meta.sensor.levels.black.any()
    np.testing.assert_allclose(frame.meta.capture.neutral, 1 / rf.GAINS)


def test_panasonic_marks_dead_samples_with_zero(saved, scene):
    codes = (rf.sensor(scene, "bayer") * 4000).astype(np.uint16)
    clean = rf.develop(saved(vendorfiles.rw2(codes, rf.GAINS)))
    dead = [[24, 22], [24, 24], [25, 25]]  # too close together to be found as stuck
    codes[*np.transpose(dead)] = 0
    path = saved(vendorfiles.rw2(codes, rf.GAINS))
    assert isp.read(path).meta.sensor.defects.places.tolist() == dead
    rf.assert_shows(rf.develop(path), np.asarray(clean))


@pytest.mark.parametrize("margin", [0, 6, 12, 14, 48])
def test_x_trans_behind_any_margin(saved, margin):
    tile = isp.CFA.parse("xtrans").tile
    codes = rf.tiled(1000 + 1000 * tile, (240, 300)).astype(np.uint16)
    frame = isp.read(saved(vendorfiles.raf(codes, tile, margin)))
    assert frame.meta.shape[0] <= 240 - 2 * margin
    colours = rf.tiled(frame.meta.cfa.tile, frame.meta.shape)
    np.testing.assert_array_equal(frame, 1000 + 1000 * colours)
