"""What a camera file or `--cfa` says beats the file."""

import numpy as np
import pytest

import isp
import rawfiles as rf
import vendorfiles


@pytest.mark.parametrize("by", ["camera", "cfa"])
@pytest.mark.parametrize("kind", ["dng", "untagged dng", "vendor", "dump", "npy", "fits", "ser"])
def test_any_kind_of_input_may_be_monochrome(tmp_path, scene, kind, by):
    codes, path = rf.codes(scene[..., 1]), tmp_path / "raw.npy"
    if kind.endswith("dng"):
        rf.write_dng(path, codes, "bayer", {33422: None} if "untagged" in kind else {})
    elif kind == "npy":
        np.save(path, codes)
    else:
        files = {
            "vendor": vendorfiles.nef(codes, rf.GAINS, False),
            "dump": codes.tobytes(),
            "fits": rf.fits(codes, BAYERPAT="RGGB"),
            "ser": rf.ser(codes[None]),
        }
        path.write_bytes(files[kind])
    keys = {"layout": {"width": 192, "height": 144, "bits": 14}, "ccm": np.diag([2, 1, 1]).tolist()}
    keys |= {"black_level": rf.BLACK, "white_level": rf.WHITE}
    camera = isp.Camera(**keys, cfa="Mono" if by == "camera" else "quad").over(rf.CAMERA)
    frame = rf.develop(path, camera, "mono" if by == "cfa" else None)
    rf.assert_shows(frame, scene[..., [1, 1, 1]])
    assert not frame.record.notices


def test_the_camera_file_beats_the_tags_and_the_pipeline_beats_both(quad_dng):
    camera = isp.Camera(white_balance=(3, 1, 3))
    used = [
        next(s.gains for s in frame.record.stages if s.name == "white_balance")
        for frame in (
            rf.develop(quad_dng, camera),
            rf.develop(quad_dng, camera, **{"white_balance.gains": [4, 1, 4]}),
        )
    ]
    assert used == [(3, 1, 3), (4, 1, 4)]
