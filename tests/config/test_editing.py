import re
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isp.config.editing import entries, with_stages

TEXT = """\
# Night mode
version: 1
stages:   # in order
    - black_level   # from the tags
    # The network
    - demosaic:  # by Ana
        method: unified  # not remosaic
        # Too waxy above 0.8
        denoise:
          by_gain:
            1: 0.50  # day
            8: 0.8

    - ccm:
    - gamma: {curve: 2.2}  # for the lab's screen
# the end
"""


def test_only_what_changed_is_rewritten():
    black, (_, demosaic), ccm, gamma = entries(TEXT)
    assert with_stages(TEXT, [black, ("demosaic", demosaic), ccm, gamma]) == TEXT
    stages = [
        ("black_level", {"black": 64}),
        ("demosaic", {"denoise": 0.6, "model": "large"}),
        ("ccm", {"space": "display-p3"}),
        ("exposure", {"stops": 1}),
        ("gamma", {}),
    ]
    assert (
        with_stages(TEXT, stages)
        == """\
# Night mode
version: 1
stages:   # in order
    - black_level: {black: 64}   # from the tags
    # The network
    - demosaic:  # by Ana
        # not remosaic
        # Too waxy above 0.8
        # day
        denoise: 0.6
        model: large

    - ccm: {space: display-p3}
    - exposure: {stops: 1}
    - gamma  # for the lab's screen
# the end
"""
    )


VALUES = st.dictionaries(
    st.sampled_from(["method", "denoise", "curve"]),
    st.sampled_from(
        [0.5, 2.2, "unified", "a: b", None, [[0, 1]], {"by_gain": {1: 0.5, 8: 0.8}}]
    ).map(deepcopy),
)
STAGES = st.lists(st.tuples(st.sampled_from(["black_level", "demosaic", "ccm", "gamma"]), VALUES))


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "stages: [black_level, {demosaic: {denoise: 1}}, ccm]  # short",
        '{"stages": ["ccm", {"gamma": {"curve": 2.2}}]}',
        "# shared\nstages:\n- demosaic: &same {denoise: 1} # one\n- demosaic: *same # two",
        "stages: []  # none",
    ],
)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(stages=STAGES)
def test_any_change_holds_and_keeps_every_comment(text, stages):
    edited = with_stages(text, stages)
    assert entries(edited) == stages
    assert sorted(re.findall("#.*", edited)) == sorted(re.findall("#.*", text))
