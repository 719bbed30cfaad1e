"""Bad input gets one clear line. `fuzzing.py` runs the mutations at length."""

import pytest

import fuzzing
import isp


@pytest.mark.parametrize("kind", fuzzing.KINDS)
def test_mutated_inputs_are_developed_or_refused(kind, tmp_path):
    count = 12 if kind is fuzzing.probed_dumps else 80  # a probe tries many layouts
    outcomes = {fuzzing.outcome(kind, seed, tmp_path) for seed in range(count)}
    assert outcomes == {"developed", "refused"}


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(BOMB, "limit of 2,000,000 values", id="aliases"),
        pytest.param(BOMB + "? *a59\n: 1", "limit of 2,000,000 values", id="aliases in a key"),
        pytest.param(MERGES, "limit of 2,000,000 values", id="merges"),
        pytest.param("[" * 100_000, "nested", id="nesting"),
        pytest.param("#" * 8_000_001, "limit of 8,000,000 bytes", id="bytes"),
        ("black-level: 64", "line 1: unknown key 'black-level'; did you mean 'black_level'"),
        ("cfa: quad\n7: 1", "line 2: unknown key '7'"),
        ('"\\e[2J\\n": 1', r"unknown key '\\x1b\[2J\\n'"),
        ("white_balance: [1e300, 1, 1]", "white_balance.*less than"),
        ("gain: !!bool 4", "not valid YAML"),
    ],
)
def test_a_camera_file_past_a_limit_or_mistyped(text, cause, tmp_path):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(isp.SettingsError, match=rf"camera\.yaml.*{cause}"):
        isp.Camera.load(tmp_path / "camera.yaml")


def test_yaml_never_runs_code(tmp_path):
    (tmp_path / "evil.yaml").write_text(
        f"cfa: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"
    )
    with pytest.raises(isp.SettingsError):
        isp.Camera.load(tmp_path / "evil.yaml")
    assert not (tmp_path / "ran").exists()


def test_weights_with_a_damaged_graph_are_named(tmp_path):
    data = (fuzzing.FROZEN / "weights_1.safetensors").read_bytes()
    (tmp_path / "bad.safetensors").write_bytes(data.replace(b"Relu", b"Rely"))
    with pytest.raises(isp.InputError, match=r"bad\.safetensors cannot be run"):
        isp.demosaic(fuzzing.CODES / 2e4, "quad", model=tmp_path / "bad.safetensors")
