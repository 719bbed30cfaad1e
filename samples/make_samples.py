"""Makes the sample DNGs by running a pipeline in reverse. Needs scikit-image, for its pictures."""

from pathlib import Path

import numpy as np
from skimage import data

import isp
from isp_tuning import charts

CAMERA = isp.Camera(
    black_level=256,
    white_level=4095,
    white_balance=(2.0, 1.0, 1.6),
    ccm=((1.7, -0.6, -0.1), (-0.2, 1.4, -0.2), (0.0, -0.6, 1.6)),
    noise={"shot": 1e-4, "read": 1e-7},
)
STAGES = ["black_level", "noise", "white_balance", "demosaic", "ccm", "gamma", "tone"]


def chart() -> np.ndarray:
    quarters = [charts.render(kind, seed, 256) for kind, seed in zip(charts.KINDS, (5, 2, 4, 1))]
    return np.vstack([np.hstack(quarters[:2]), np.hstack(quarters[2:])])


def main(folder: Path) -> None:
    samples = {
        "photo": ("quad", data.astronaut()),
        "bayer": ("bayer:GRBG", data.chelsea()),
        "nona": ("nona", data.coffee()),
        "qxq": ("qxq:BGGR", data.rocket()),
        "chart": ("quad", chart()),
    }
    for name, (cfa, picture) in samples.items():
        raw = isp.Pipeline(STAGES).reverse(picture, CAMERA.metadata(cfa))
        isp.write(raw, folder / f"{name}.dng")


if __name__ == "__main__":
    main(Path(__file__).parent)
