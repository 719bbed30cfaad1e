# isp train large --pictures FOLDER
output: runs/large.safetensors
architecture: {widths: [64, 96, 128], blocks_down: [2, 2, 1], blocks_up: [2, 1, 0], context: 32}
batch: 8
crop: 96
phases:
  - {steps: 60000, learning_rate: 1.5e-3}
  - {steps: 7000, learning_rate: 3.0e-3, cfas: [xtrans], train: encoders, crop: 72}
  - {steps: 15000, learning_rate: 7.0e-4, cfas: [bayer, quad, nona, qxq, xtrans], batch: 16, decay: 0.9}
  # The phases above made the `large` of release 0.4.0, from sharp, bright crops alone.
  - steps: 1493
    learning_rate: 3.0e-4
    cfas: [quad, bayer, nona, qxq, quad, bayer, nona, qxq, xtrans]
    reuse: 2
    decay: 0.9
