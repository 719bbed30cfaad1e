"""The primitives that NumPy and torch spell differently, so that ops are written once.

Pixels are float32, shaped (..., rows, columns, channels). torch is never imported here:
whoever passes a tensor has imported it already.

`in_place` says that the caller is done with the first argument. An array's memory then takes the
result, which halves the time of a pass. A tensor is kept, for its gradient.
"""

from isp.arrays.arithmetic import (
    at_least,
    exp,
    log,
    maximum,
    minimum,
    power,
    product,
    quantise,
    quotient,
    ramp,
    scaled,
    smoothstep,
    sqrt,
    weighted,
)
from isp.arrays.backend import (
    Array,
    Floats,
    Indices,
    as_float,
    detached,
    indices_like,
    is_tensor,
    like,
    namespace,
    to_numpy,
    upload,
)
from isp.arrays.filters import blur, correlate, gaussian, greatest_around
from isp.arrays.half import from_half, to_half
from isp.arrays.planes import (
    EXTREMES,
    across_channels,
    channels,
    hsv_from_rgb,
    merge,
    mix,
    planar,
    rgb_from_hsv,
    spread,
)
from isp.arrays.sampling import (
    enlarged,
    from_cells,
    gather,
    halved,
    interpolate,
    look_up,
    remap,
    transpose_flip,
    windows,
)
from isp.arrays.statistics import median, normal, ordered

__all__ = [
    "EXTREMES",
    "Array",
    "Floats",
    "Indices",
    "across_channels",
    "as_float",
    "at_least",
    "blur",
    "channels",
    "correlate",
    "detached",
    "enlarged",
    "exp",
    "from_cells",
    "from_half",
    "gather",
    "gaussian",
    "greatest_around",
    "halved",
    "hsv_from_rgb",
    "indices_like",
    "interpolate",
    "is_tensor",
    "like",
    "log",
    "look_up",
    "maximum",
    "median",
    "merge",
    "minimum",
    "mix",
    "namespace",
    "normal",
    "ordered",
    "planar",
    "power",
    "product",
    "quantise",
    "quotient",
    "ramp",
    "remap",
    "rgb_from_hsv",
    "scaled",
    "smoothstep",
    "spread",
    "sqrt",
    "to_half",
    "to_numpy",
    "transpose_flip",
    "upload",
    "weighted",
    "windows",
]
