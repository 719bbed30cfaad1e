"""The little colour science of the core, against colour-science."""

import warnings

import numpy as np
import pytest

from isp import colour

with warnings.catch_warnings(action="ignore"):
    import colour as reference


@pytest.mark.parametrize(
    ("space", "name"),
    [
        ("display-p3", "Display P3"),
        ("adobe-rgb", "Adobe RGB (1998)"),
        ("rec2020", "ITU-R BT.2020"),
        ("prophoto", "ProPhoto RGB"),
    ],
)
def test_conversions(space, name):
    expected = reference.matrix_RGB_to_RGB("sRGB", name, "Bradford")
    np.testing.assert_allclose(colour.conversion("srgb", space), expected, atol=1e-3)


def test_the_srgb_curve():
    linear = np.linspace(-0.01, 2, 999)
    np.testing.assert_allclose(colour.encode(linear), reference.cctf_encoding(linear), atol=1e-6)
    np.testing.assert_allclose(colour.decode(colour.encode(linear)), linear, atol=1e-6)


@pytest.mark.parametrize("light", ["A", "D50", "D65", "FL2"])
def test_temperature(light):
    xy = reference.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"][light]
    expected = reference.uv_to_CCT(reference.xy_to_UCS_uv(xy), "Robertson 1968")[0]
    assert colour.temperature(colour.xyz_from_xy(xy)) == pytest.approx(expected, rel=0.01)
