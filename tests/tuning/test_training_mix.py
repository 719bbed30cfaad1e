"""What the network is shown in training."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from skimage import data

import isp
from isp_tuning.synth.standard_camera import standard_camera
from isp_tuning.train import optics
from isp_tuning.train.conditions import Conditions, Flaws
from isp_tuning.train.crops import Crops
from isp_tuning.train.examples import examples
from isp_tuning.train.recipe import Mix

QUAD, RADIUS = isp.CFA.parse("quad"), 5
PHOTO = torch.tensor(data.coffee()[None, 100:158, 200:258] / np.float32(255))
RAMP = torch.arange(48.0).view(1, 1, 48, 1).expand(4, 48, 48, 3)


def test_every_kind_of_example_is_finite():
    shares = {name: 0.5 for name in Mix.model_fields if name != "shot"}
    mix, rng = Mix(**shares | {"charts": 0}), np.random.default_rng(0)
    tiles = np.stack([data.astronaut()[:256, :256], data.coffee()[:256, :256]])
    crops, stops = Crops(tiles, mix), []
    for _ in range(60):
        how = Conditions.draw(rng, mix, QUAD, isp.Camera())
        example = examples(crops.draw(rng, 3, 34, raw=True), QUAD, RADIUS, how)
        assert all(x.isfinite().all() for x in (example.signal, example.noise_sigma, example.truth))
        stops.append(np.log2(how.gains[1]))
    assert min(stops) < -6 < 0 < max(stops)


@pytest.mark.parametrize(
    "flaw",
    [
        {"fringes": 0.3},
        {"block_gains": [[1.02, 0.98]]},
        {"leak": (0.02, -0.01)},
        {"rows": 0.4},
        {"bits": 10},
    ],
    ids=lambda flaw: next(iter(flaw)),
)
def test_a_flaw_is_in_the_signal_and_not_in_the_truth(flaw):
    how = Conditions(standard_camera(1e-3))
    flawless, flawed = (
        examples(PHOTO, QUAD, RADIUS, replace(how, flaws=Flaws(**given))) for given in ({}, flaw)
    )
    assert flawed.truth.equal(flawless.truth)
    assert 1e-4 < (flawed.signal - flawless.signal).abs().mean() < 1e-2


def test_a_wrong_noise_model_changes_only_what_the_network_is_told():
    how = Conditions(standard_camera(1e-3))
    right, wrong = (
        examples(PHOTO, QUAD, RADIUS, replace(how, flaws=Flaws(stated_noise=(shot, 1))))
        for shot in (1, 4)
    )
    assert wrong.signal.equal(right.signal)
    assert float((wrong.noise_sigma / right.noise_sigma).median()) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(("block", "origin"), [(1, 0), (2, 1), (3, 0), (4, 3)])
def test_out_of_focus_the_photosites_of_a_block_look_opposite_ways(block, origin):
    whole, own = optics.defocused(RAMP, np.random.default_rng(0), block, origin)
    one_block = np.s_[:, 24, 24 + origin : 24 + origin + block, 0]
    torch.testing.assert_close(whole[one_block], RAMP[one_block], atol=0.01, rtol=0)
    shifts = (own - whole)[one_block]
    torch.testing.assert_close(shifts, -shifts.flip(1), atol=0.01, rtol=0)
    assert (shifts[:, 0].abs() > 0.04).all() == (block > 1)
