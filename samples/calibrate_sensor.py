"""Calibrates a made-up Quad sensor from a dark frame, a flat field and a chart.

python samples/calibrate_sensor.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import isp
from isp_tuning.calibrate import black, camera_file, chart, colour, noise, shading
from isp_tuning.synth.effects import Effects
from isp_tuning.synth.synthesis import Synthesis

folder = Path(sys.argv[1])

# Three captures, which you would take with the real sensor.
board = np.pad(
    chart.reference().reshape(4, 1, 6, 1, 3).repeat(56, 1).repeat(56, 3),
    [(0, 0), (7, 7)] * 2 + [(0, 0)],
)
board = np.pad(
    board.reshape(280, 420, 3) * 0.7 + 0.003, [(100, 100), (110, 110), (0, 0)], constant_values=0.1
)
scenes = {"dark": 0 * board, "flat": 0 * board + 0.7, "chart": board}
effects = Effects(shading=0.7, block_gains=0.02, shot=2e-4, read=1e-6)
sensor = Synthesis(isp.Pipeline.load("linear"), "quad", effects=effects, bits=12)
for name, scene in scenes.items():
    raw = sensor(isp.Frame.from_rgb(scene, isp.Domain.WORKING_RGB)).raw
    isp.write(raw, folder / f"{name}.npy")

# Each step uses what the ones before it found.
camera = folder / "camera.yaml"
camera_file.update(camera, {"cfa": "quad", "white_level": 4095})
for step, names in (black, ["dark"]), (shading, ["flat"]), (colour, ["chart"]), (noise, scenes):
    result = step.calibrate([folder / f"{name}.npy" for name in names], camera)
    camera_file.update(camera, result.values)
    print(result.summary())
isp.write(
    isp.Pipeline.load("full").run(isp.read(folder / "chart.npy", camera)), folder / "chart.jpg"
)
