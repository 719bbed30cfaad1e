"""Structural similarity (Wang et al. 2004), for arrays and tensors: a score and a loss."""

from isp import arrays
from isp.arrays import Array

TAPS = arrays.gaussian(1.5, 3)
REACH = len(TAPS) // 2


def terms(a: Array, b: Array) -> tuple[Array, Array]:
    """Of brightness and of structure, for values from 0 to 1, where the whole window fits."""
    margin = min(REACH, (min(a.shape[-3:-1]) - 1) // 2)
    rows, columns = (slice(margin, size - margin) for size in a.shape[-3:-1])
    mean_a, mean_b, squares, product = (
        arrays.blur(x, TAPS)[..., rows, columns, :] for x in (a, b, a * a + b * b, a * b)
    )
    means = mean_a * mean_a + mean_b * mean_b
    brightness = (2 * mean_a * mean_b + 0.01**2) / (means + 0.01**2)
    return brightness, (2 * (product - mean_a * mean_b) + 0.03**2) / (squares - means + 0.03**2)
