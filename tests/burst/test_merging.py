"""`isp.merge` on small bursts whose truth is known."""

import tracemalloc
from functools import cache

import cv2
import numpy as np
import pytest
from PIL.ExifTags import IFD, Base
from skimage import data

import isp
import rawfiles as rf
from isp.burst import exposure
from isp.grid.fields import Mesh
from isp.grid.region import Region
from isp.model.metadata import Noise
from isp.model.sensor import Defects

DAY, NIGHT = (2e-4, 1e-6), (1e-2, 1.5e-4)
SHAPE, BORDER = (168, 216), 12
INNER = np.s_[BORDER:-BORDER, BORDER:-BORDER]
WAY = ["black_level", "defects", "lens_shading", "white_balance"]
NETWORK = isp.Pipeline([*WAY, "demosaic", "exposure"])
CLASSICAL = NETWORK.but({"demosaic.method": "lmmse"})
POINTS = np.dstack(np.indices(SHAPE, np.float32)[::-1])


@cache
def scene(name="astronaut"):
    linear = (getattr(data, name)()[20:280, 100:400] / np.float32(255)) ** 2.2
    return cv2.GaussianBlur(0.01 + 0.7 * linear, (0, 0), 0.6)


def view(index, picture=None, bend=0):
    """What frame `index` of a burst sees. `bend` is local motion, in pixels."""
    shift = np.random.default_rng(index).uniform(-5, 5, 2) * (index > 0)
    at = POINTS + 40 + shift + 0.003 * index * (POINTS[..., ::-1] - 100) * [1, -1]
    at += bend * (index > 0) * np.sin(POINTS[..., ::-1] / 45 + index)
    picture = scene() if picture is None else picture
    return cv2.remap(picture, at.astype(np.float32), None, cv2.INTER_LANCZOS4).clip(0)


def shoot(seen, seed, cfa="quad", noise=DAY, gain=1, **meta):
    signal = gain * seen / rf.GAINS
    signal = rf.mosaic(signal, cfa) if cfa else signal
    signal = signal + np.random.default_rng(seed).normal(0, np.sqrt(noise[0] * signal + noise[1]))
    pixels = np.atleast_3d(signal.clip(None, 1).astype(np.float32))
    meta = {"noise": Noise.of(*noise), "neutral": 1 / rf.GAINS} | meta
    described = isp.Metadata(isp.Domain.CODES, SHAPE, pixels.shape[2])
    return isp.Frame(pixels, described.replace(cfa=cfa and isp.CFA.parse(cfa), **meta))


def burst(count=6, **options):
    return [shoot(view(index), index, **options) for index in range(count)]


def quality(frame, truth, pipeline=CLASSICAL, part=INNER):
    result = np.asarray(pipeline.run(frame))
    return rf.psnr(*(np.sqrt(picture.clip(0) + 0.01)[part] for picture in (result, truth)))


def gain_of(frames, truth=None, pipeline=CLASSICAL, part=INNER):
    truth = view(0) if truth is None else truth
    both = isp.merge(frames, pipeline), frames[0]
    return np.subtract(*(quality(frame, truth, pipeline, part) for frame in both))


@pytest.mark.parametrize("cfa", [*rf.CFAS, "xtrans"])
@pytest.mark.parametrize("noise", [DAY, NIGHT], ids=["day", "night"])
def test_a_burst_beats_its_first_frame(cfa, noise):
    assert gain_of(burst(cfa=cfa, noise=noise)) > 3


def test_it_beats_the_network_on_one_frame_too():
    assert gain_of(burst(cfa="qxq"), pipeline=NETWORK) > 3


def test_frames_that_are_already_rgb_merge():
    assert gain_of(burst(cfa=None, noise=NIGHT)) > 3


def test_monochrome_frames_merge():
    frames = [
        isp.Frame(frame.pixels[..., 1:2], frame.meta.replace(channels=1))
        for frame in burst(cfa=None, noise=NIGHT)
    ]
    assert gain_of(frames, view(0)[..., [1, 1, 1]]) > 3


@pytest.mark.parametrize(("shift", "degrees"), [(65, 0), (5, 6)])
def test_a_large_shift_or_turn_is_found(shift, degrees):
    pose = cv2.getRotationMatrix2D((150, 130), degrees, 1) + np.array([[0, 0, shift], [0, 0, 0]])
    frames = [shoot(view(0), 0), shoot(view(1, cv2.warpAffine(scene(), pose, (300, 260))), 1)]
    assert gain_of(frames, part=np.s_[30:-30, 30:130]) > 1


def test_local_motion_is_followed():
    assert gain_of([shoot(view(index, bend=2), index) for index in range(6)]) > 1.5


@pytest.mark.parametrize("noise", [DAY, NIGHT], ids=["day", "night"])
def test_what_moves_leaves_no_ghost_and_keeps_its_noise(noise):
    def seen(index):
        picture = scene().copy()
        picture[110:150, 60 + 45 * index : 100 + 45 * index] = [0.05, 0.5, 0.05]
        return view(index, picture)

    frames = [shoot(seen(index), index, noise=noise) for index in range(5)]
    assert gain_of(frames, seen(0), part=np.s_[72:108, 22:58]) > -0.3
    assert gain_of(frames, seen(0), part=np.s_[66:114, 66:200]) > 1
    meta = isp.merge(frames, CLASSICAL).meta
    variance = meta.variance(np.full((*SHAPE, 1), 0.2), Region.whole(SHAPE).grid)
    single = noise[0] * 0.2 + noise[1]
    assert variance[80:100, 30:50].mean() == pytest.approx(single, rel=0.05)
    assert variance[15:50, 20:200].mean() == pytest.approx(single / 5, rel=0.1)


@pytest.mark.parametrize("gains", [(4, 1, 4, 1), (4, 2, 1, 16), (1, 4, 16, 4)], ids=str)
def test_a_bracket_keeps_the_highlights_of_its_shortest_frame(gains):
    frames = [shoot(view(index), index, gain=gain) for index, gain in enumerate(gains)]
    truth = view(0) * gains[0]
    merged = isp.merge(frames, CLASSICAL)
    result, bright = np.asarray(CLASSICAL.run(merged)), view(0)[INNER][..., 1] > 0.4
    assert merged.meta.capture.baseline_exposure == pytest.approx(np.log2(gains[0]), abs=0.03)
    assert result[INNER][bright].mean(0) == pytest.approx(truth[INNER][bright].mean(0), rel=0.02)
    shortest = shoot(view(0), 0, baseline_exposure=np.log2(gains[0]))
    assert quality(merged, truth) > quality(shortest, truth) + 0.5


def test_what_moves_while_the_reference_clips_shows_no_grid():
    def seen(index):
        picture = scene().copy()
        picture[100:] = [0.14, 0.3, 0.36]
        picture[130:190, 70 + 30 * index : 130 + 30 * index] = [0.16, 0.3, 0.45]
        return view(index, picture)

    frames = [shoot(seen(index), index, gain=gain) for index, gain in enumerate((4, 1, 4, 1))]
    red = np.asarray(CLASSICAL.run(isp.merge(frames, CLASSICAL)))[98:142, 36:54, 0]
    assert red.std() < 0.09 * red.mean()


def test_exposure_is_read_from_the_exif():
    def meta(seconds, iso, stop):
        tags = {Base.ExposureTime: seconds, Base.ISOSpeedRatings: iso, Base.FNumber: stop}
        return isp.Metadata(isp.Domain.CODES, SHAPE).replace(exif={IFD.Exif: tags})

    assert exposure.stated_ratio(meta(0.04, 200, 4), meta(0.01, 100, 2)) == pytest.approx(2)
    assert exposure.stated_ratio(meta(0, 0, "?"), meta(0.01, 100, 2)) == 1


def test_corrections_come_first_and_run_once():
    shading = Mesh.spanning(np.full((1, 1, 2, 2, 1), 2.0), SHAPE)
    frames = burst(4, gain=0.5, shading=(shading,), defects=Defects(np.array([[50, 50]])))
    for frame in frames:
        frame.pixels[50, 50] = 1
    pipeline = CLASSICAL.but({"black_level.black": 0.125, "black_level.white": 1.125})
    merged = isp.merge([isp.Frame(f.pixels + 0.125, f.meta) for f in frames], pipeline)
    result = pipeline.run(merged)
    assert np.asarray(result)[INNER].mean() == pytest.approx(view(0)[INNER].mean(), rel=0.01)
    assert abs(np.asarray(result) - view(0))[40:60, 40:60].max() < 0.2
    assert [s.name for s in result.record.stages] == [s.name for s in pipeline.stages]


def test_the_reference_gives_the_view_and_the_metadata():
    frames = [shoot(view(index), index, orientation=index + 1) for index in range(3)]
    merged = isp.merge(frames, CLASSICAL, reference=2)
    assert merged.meta.geometry.orientation == 3
    assert quality(merged, view(2)) > quality(frames[2], view(2))


def test_the_sharpest_frame_is_found_at_night():
    blurred = [cv2.blur(view(index), (side, 1)) for index, side in enumerate([5, 7, 1, 5])]
    frames = [shoot(seen, index, noise=NIGHT) for index, seen in enumerate(blurred)]
    assert (
        isp.merge(frames, CLASSICAL, reference="sharpest").meta.sensor.burst.reference == "frame 2"
    )


@pytest.mark.parametrize(
    ("stray", "why"),
    [
        (lambda: shoot(view(1, scene("coffee")), 1), "another scene"),
        (lambda: shoot(0 * view(1), 1), "another scene"),
        (lambda: shoot(view(0), 0), "a copy of a"),
    ],
)
def test_a_stray_frame_is_left_out_with_a_notice(stray, why):
    first, second = burst(2)
    merged = isp.merge([first, stray(), second], CLASSICAL, names="abc")
    assert np.array_equal(merged, isp.merge([first, second], CLASSICAL))
    (notice,) = CLASSICAL.run(merged).record.notices
    assert notice.startswith("left out b") and why in notice
    assert np.array_equal(isp.merge([first, stray()], CLASSICAL), first)


@pytest.mark.parametrize("level", [0, 0.1])
def test_frames_with_nothing_to_align_on_are_averaged(level):
    frames = [shoot(np.full((*SHAPE, 3), level), index, noise=NIGHT) for index in range(4)]
    merged = isp.merge(frames, CLASSICAL)
    green = merged.pixels[INNER][::2, 1::2]
    assert green.mean() == pytest.approx(level, abs=0.002)
    assert green.std() < 0.65 * np.sqrt(NIGHT[0] * level + NIGHT[1])


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        (lambda: shoot(view(1), 1, "nona"), "its CFA is nona:RGGB, not quad:RGGB"),
        (lambda: shoot(view(1), 1, exif={Base.Model: "Two"}), "its camera is Two, not One"),
        (lambda: isp.Frame.from_mosaic(np.zeros((64, 80)), "quad"), "size is 80x64, not 216x168"),
        (lambda: isp.Frame.from_rgb(view(1)), "only raw frames"),
    ],
)
def test_frames_that_do_not_belong_together_are_refused(other, fault):
    with pytest.raises(isp.InputError, match=f"^frame 1 .*{fault}"):
        isp.merge([shoot(view(0), 0, exif={Base.Model: "One"}), other()], CLASSICAL)


@pytest.mark.parametrize("shape", [(16, 16), (17, 215), (101, 37)])
def test_small_and_odd_frames_merge(shape):
    mosaics = [np.asarray(shoot(view(0), seed))[: shape[0], : shape[1]] for seed in range(3)]
    frames = [isp.Frame.from_mosaic(mosaic, "quad", noise=Noise.of(*DAY)) for mosaic in mosaics]
    merged = isp.merge(frames, CLASSICAL)
    assert merged.meta.sensor.burst.frames == 3
    assert np.isfinite(CLASSICAL.run(merged)).all() and merged.meta.shape == shape


def test_memory_does_not_grow_with_the_number_of_frames():
    class OnDemand(list):
        def __getitem__(self, index):
            return shoot(view(index), index)

    def peak(count):
        tracemalloc.start()
        isp.merge(OnDemand(range(count)), CLASSICAL)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak(2) and peak(3)
    assert peak(10) < few + 4 * np.prod(SHAPE)


def test_neither_tiles_nor_the_device_change_the_result(monkeypatch):
    frames = burst(3)
    whole = np.asarray(CLASSICAL.run(merged := isp.merge(frames, CLASSICAL)))
    assert abs(np.asarray(CLASSICAL.run(merged, tile=72)) - whole).max() < 1e-4
    assert abs(np.asarray(CLASSICAL.run(merged, device="torch-cpu")) - whole).max() < 1e-3
    monkeypatch.setattr("isp.burst.gathering.TILE", 72)
    assert rf.psnr(np.asarray(CLASSICAL.run(isp.merge(frames, CLASSICAL))), whole) > 65
