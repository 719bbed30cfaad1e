"""How examples reach the training loop, and how a step is taken."""

from itertools import islice

import numpy as np
import pytest
import torch
from skimage import data

import isp
from isp_stages.demosaic.unified.architecture import Architecture
from isp_tuning.train import supply
from isp_tuning.train.batch import Batch
from isp_tuning.train.crops import Crops
from isp_tuning.train.optimisers import Optimisers
from isp_tuning.train.recipe import Recipe

CPU = torch.device("cpu")
RECIPE = Recipe(output="unused", steps=1, batch=2, crop=16, reuse=3, mix={"charts": 0})


def numbered(number):
    return Batch(*[torch.full((4, 1), number)] * len(Batch._fields))


def test_only_the_batches_that_are_due_are_drawn():
    crops = Crops(data.astronaut()[None, :256, :256], RECIPE.mix)
    turns = [isp.CFA.parse("quad"), isp.CFA.parse("bayer")]
    draws = supply.Draws(RECIPE, Architecture(), turns, crops, isp.Camera(), 0)
    drawn = list(islice(draws.ahead(1, workers=0), 3))
    torch.testing.assert_close(drawn, [draws[step] for step in (1, 6, 7)], rtol=0, atol=0)


def test_a_pool_mixes_its_latest_batches_and_keeps_each_crop_whole(monkeypatch):
    monkeypatch.setattr(supply, "POOLED_BATCHES", 3)
    torch.manual_seed(0)
    pool, seen = supply.Pool(numbered(1), True, CPU), []
    for number in range(2, 6):
        samples = Batch.joined(pool.sample() for _ in range(20))
        assert samples.signal.equal(samples.truth)
        seen.append(set(samples.truth.flatten().tolist()))
        pool.add(numbered(number))
    assert seen == [{1}, {1, 2}, {1, 2, 3}, {2, 3, 4}]


def test_a_share_of_a_step_is_a_step_at_that_share_of_the_rate():
    def stepped(rate, share):
        torch.manual_seed(0)
        network = torch.nn.ModuleDict({"core": torch.nn.Linear(4, 4)})
        optimisers = Optimisers(network, RECIPE.model_copy(update={"learning_rate": rate}), CPU)
        optimisers.share.fill_(share)
        network.core(torch.randn(8, 4)).square().sum().backward()
        optimisers.step()
        return torch.nn.utils.parameters_to_vector(network.parameters()).detach().numpy()

    assert stepped(0.4, 0.25) == pytest.approx(stepped(0.1, 1), abs=1e-6)
    assert np.abs(stepped(0.4, 0.25) - stepped(0.4, 0)).min() > 1e-5
