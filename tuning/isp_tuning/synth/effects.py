"""What a real lens and sensor add."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from isp.config.camera import Camera
from isp.config.documents import Settings
from isp.config.values import Variance
from isp.grid.cfa import CFA

type Share = Annotated[float, Field(ge=0, le=0.9999)]
SHADING_NODES = 17


class Effects(Settings):
    blur: float = Field(default=0, ge=0, le=20)
    """The deviation of a Gaussian, in pixels."""
    shading: float = Field(default=0, ge=0, le=5)
    """Stops lost in the corners, with a drawn tint."""
    block_gains: float = Field(default=0, ge=0, le=0.2)
    """The deviation of the photosites' gains."""
    crosstalk: Share = 0
    """The share of each sample that is spread over its block."""
    leak: float = Field(default=0, ge=0, le=0.1)
    """The share of the light that comes through each neighbour's filter, with a drawn slant."""
    fringes: float = Field(default=0, ge=-0.01, le=0.01)
    """The share by which red is drawn larger than green, and blue smaller."""
    noise: bool = True
    shot: Variance | None = None
    """Default, like `read`: the camera's."""
    read: Variance | None = None
    row_noise: Share = 0
    column_noise: Share = 0
    defects: Share = 0
    """The share of the samples that is stuck."""
    overexpose: float = Field(default=0, ge=-10, le=10)
    """Stops. BaselineExposure takes them back, so highlights clip or shadows get noisier."""
    clip: bool = True
    quantise: bool = True

    def draw(self, rng: np.random.Generator, cfa: CFA) -> Camera:
        """The effects that a camera file can describe, as the gains that correct them."""
        drawn: dict[str, Any] = {}
        tint, mismatch = rng.normal(1, 0.06, 3), rng.normal(0, self.block_gains, cfa.period)
        if self.shading:
            line = np.linspace(-1, 1, SHADING_NODES) ** 2 / 2
            drawn["shading"] = (
                2 ** (np.add.outer(line, line)[..., None] * self.shading * tint)
            ).tolist()
        if self.block_gains:
            response = np.exp(mismatch)
            means = [response[cfa.tile == colour].mean() for colour in range(3)]
            drawn["block_gains"] = (np.take(means, cfa.tile) / response).tolist()
        if self.leak:
            drawn["crosstalk"] = {"leak": self.leak, "slant": self.leak * rng.uniform(0.4, 1)}
        if self.fringes:
            drawn["fringes"] = {"red": self.fringes, "blue": -self.fringes}
        return Camera(**drawn)
