"""A simulated sensor with known flaws, and a colour chart for it to photograph."""

import cv2
import numpy as np
from scipy.special import ndtr

import isp
import rawfiles as rf
from isp_tuning.calibrate import black, camera_file, chart, shading

SHAPE, WHITE, SHOT, READ = (480, 672), 4095, 2e-4, 5e-7
HOT = [[17, 300], [401, 33]]
NOTES = """# My sensor
cfa: {}  # from the data sheet
black_level:
  - [1, 2]  # a guess
  - [3, 4]

# Checked twice.
white_level: 4095
orientation: 3
"""


class Sensor:
    def __init__(self, cfa, folder):
        self.cfa, self.folder, self.rng = isp.CFA.parse(cfa), folder, np.random.default_rng(0)
        self.black = self.rng.uniform(250, 262, self.cfa.period)
        y, x = np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in SHAPE), indexing="ij")
        self.falloff = 1 / (1 + (y * y + x * x)[..., None] * [2.4, 2, 1.7])
        tilt, mismatch = self.rng.normal(0, 0.02, (2, *self.cfa.period))
        for values in tilt, mismatch:
            for c in range(3):
                values[self.cfa.tile == c] -= values[self.cfa.tile == c].mean()
        self.response = 1 + rf.tiled(mismatch, SHAPE) + x * rf.tiled(tilt, SHAPE)
        self.camera = folder / "camera.yaml"
        self.camera.write_text(NOTES.format(cfa))

    def shoot(self, name, scene, ccm=rf.CCM, gains=rf.GAINS, gain=1):
        rgb = np.broadcast_to(scene, (*SHAPE, 3)) @ np.linalg.inv(ccm).T / gains
        signal = rf.mosaic(rgb * self.falloff, self.cfa) * self.response
        signal += self.rng.normal(0, np.sqrt(SHOT * gain * signal.clip(0) + READ * gain**2))
        signal[tuple(np.transpose(HOT))] += 0.2
        codes = signal * (WHITE - self.black.max()) + rf.tiled(self.black, SHAPE)
        np.save(path := self.folder / f"{name}.npy", codes.round().clip(0, WHITE).astype(np.uint16))
        return path

    def calibrated(self, *steps):
        for step, scene in list(zip([black, shading], [np.zeros(3), np.full(3, 0.7)]))[
            : len(steps)
        ]:
            camera_file.update(
                self.camera, step.calibrate([self.shoot("c", scene)], self.camera).values
            )
        return self


def board(angle=0, level=0.7):
    """The chart, and the corners of its patches."""
    patches = chart.reference().reshape(4, 1, 6, 1, 3).repeat(48, 1).repeat(48, 3)
    picture = np.pad(patches, [(0, 0), (6, 6)] * 2 + [(0, 0)], constant_values=0.01).reshape(
        240, 360, 3
    )
    picture = np.pad(picture, [(12, 12), (12, 12), (0, 0)], constant_values=0.01) * level
    turn = cv2.getRotationMatrix2D((192, 132), angle, 1) + np.array([[0, 0, 144], [0, 0, 108]])
    corners = np.array([[12, 12, 1], [372, 12, 1], [372, 252, 1], [12, 252, 1]]) @ turn.T
    return cv2.warpAffine(picture, turn, SHAPE[::-1], borderValue=(0.15,) * 3), corners


def square(blur, angle=5, side=320):
    """A dark, slanted square under a Gaussian blur, from 0 to 1."""
    y, x = np.indices((side, side)) - side / 2 + 0.3
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    u, v = abs(x * cos + y * sin), abs(y * cos - x * sin)
    return 1 - ndtr((side / 4 - u) / blur) * ndtr((side / 4 - v) / blur)
