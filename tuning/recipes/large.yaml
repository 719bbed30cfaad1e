# isp train large --pictures FOLDER
output: runs/large.safetensors
architecture:
  widths: [64, 96, 128]
  blocks_down: [2, 2, 1]
  blocks_up: [2, 1, 0]
  context: 32
  normalised: true # The shipped model took this on by `grow`, before its fifth phase.
cfas: [quad, bayer, nona, qxq, quad, bayer, nona, qxq, xtrans]
mix: {defocused: 0.3}
batch: 8
crop: 96
phases:
  # These three made the `large` of release 0.4.0, from sharp, bright crops alone.
  - {steps: 60000, learning_rate: 1.5e-3, cfas: [bayer, quad, nona, qxq]}
  - {steps: 7000, learning_rate: 3.0e-3, cfas: [xtrans], train: encoders, crop: 72}
  - {steps: 15000, learning_rate: 7.0e-4, cfas: [bayer, quad, nona, qxq, xtrans], batch: 16, decay: 0.9}

  - {steps: 1493, decay: 0.9, learning_rate: 3.0e-4, reuse: 2, mix: {defocused: 0.2}}
  - {steps: 5574, decay: 0.8, learning_rate: 5.0e-4, reuse: 3}
  - {steps: 270, decay: 1, learning_rate: 2.0e-5, int8: true, crop: 120, batch: 5}
