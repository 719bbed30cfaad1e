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
  - {steps: 13000, decay: 0.8, learning_rate: 1.2e-3, reuse: 4}
  - steps: 24000
    decay: 0.8
    learning_rate: 1.0e-3
    reuse: 4
    mix: {srgb: 0.22, noisy: 0.85, enlarged: 0.45, dark: 0.55, defocused: 0.3}
  - steps: 3000
    decay: 1
    learning_rate: 3.0e-4
    reuse: 2
    mix: &last {srgb: 0.24, noisy: 0.85, enlarged: 0.45, dark: 0.5, defocused: 0.45}
  - {steps: 1800, decay: 1, learning_rate: 2.5e-4, reuse: 2, mix: *last}
  - {steps: 350, decay: 1, learning_rate: 3.0e-5, int8: true, crop: 144, batch: 6, mix: *last}
