# isp train base --pictures FOLDER
# The shipped model was run with --start and the `base` of release 0.4.0.
grow: true
output: runs/base.safetensors
architecture:
  widths: [32, 48, 64]
  blocks_down: [1, 1, 2]
  blocks_up: [2, 1, 0]
  context: 16
  split_first: true
  decoder: 1
  normalised: true
cfas: [quad, bayer, nona, qxq, quad, bayer, nona, qxq, xtrans]
batch: 10
crop: 96
int8: false
learning_rate: 1.5e-3
phases:
  - {steps: 9500, decay: 0.6}
  - {steps: 400, decay: 1, learning_rate: 1.5e-4, int8: true, crop: 144, batch: 6}
