"""Turns a Bayer raw into a smaller one in blocks, with the camera's own colour and noise."""

import cv2
import numpy as np

from isp.engine.pipeline import Pipeline
from isp.grid.cfa import CFA
from isp.grid.move import Move
from isp.grid.region import Region
from isp.model.frame import Frame
from isp.model.metadata import Domain, Noise


def in_blocks(bayer: Frame, cfa: CFA) -> Frame:
    """Bins each 2x2 to one RGB pixel, and samples those under `cfa`."""
    plain = Pipeline(["cfa_detect", "black_level", "defects"]).run(bayer)
    own, mosaic = plain.meta.cfa, np.asarray(plain)
    assert own
    planes = list(cv2.split(own.averaged(mosaic)))
    # Red and blue lie a quarter of a new pixel off its centre, which would pass for colour
    # fringes. Lanczos's kernel moves them and leaves their noise nearly white.
    for colour in 0, 2:
        down, across = (0.5 - np.argwhere(own.tile == colour)[0]) / 2
        planes[colour] = cv2.warpAffine(
            planes[colour],
            np.array([[1, 0, -across], [0, 1, -down]]),
            planes[colour].shape[::-1],
            flags=cv2.INTER_LANCZOS4,
            borderMode=cv2.BORDER_REFLECT,
        ).clip(max=planes[colour].max())
    meta = plain.meta.as_rgb().moved(Move.binning(plain.meta.shape, 2, (0, 0))).as_mosaic(cfa)
    pixels = np.choose(Region.whole(meta.shape).grid.repeat(cfa.tile), planes)
    return Frame(
        pixels[..., None],
        meta.replace(
            domain=Domain.CODES,
            cfa_source="user",
            noise=meta.noise and Noise(*np.multiply(meta.noise, [1, 0.5, 1])),
            reframed=plain.meta.geometry.reframed,
            notices=plain.record.notices,
        ),
    )
