"""Fits a colour matrix and a tone curve to a reference picture, by gradient descent. Needs torch.

python samples/fit_look.py FOLDER
"""

import sys
from pathlib import Path

import torch

import isp

raw = isp.read(Path(__file__).with_name("photo.dng"))
front = isp.Pipeline(["black_level", "white_balance", "demosaic"])
camera_rgb = front.run(raw)
small = isp.Frame.from_rgb(torch.tensor(camera_rgb.pixels[::8, ::8]), isp.Domain.CAMERA_RGB)
# The picture to match, in sRGB from 0 to 1. Here it is the sample in its camera's own colours.
rendered = isp.Pipeline([*front.stages, "ccm", "gamma", "tone"]).run(raw)
reference = torch.tensor(rendered.pixels[::8, ::8]).clamp(0, 1)

matrix, contrast = torch.eye(3, requires_grad=True), torch.tensor(0.1, requires_grad=True)
look = isp.Pipeline(["ccm", "gamma", {"tone": {"white": 1}}])
optimiser = torch.optim.Adam([matrix, contrast], 0.02)
for _ in range(400):
    result = look.but({"ccm.matrix": matrix, "tone.contrast": contrast}).run(small)
    error = (result.pixels - reference).abs().mean()
    optimiser.zero_grad()
    error.backward()
    optimiser.step()

fitted = look.but({"ccm.matrix": matrix.tolist(), "tone.contrast": contrast.clamp(0, 1).item()})
isp.Pipeline(front.stages + fitted.stages).save(Path(sys.argv[1], "look.yaml"))
print(f"mean error {255 * error.item():.1f} of 255")
