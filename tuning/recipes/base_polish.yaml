# Goes on from base_int8.yaml, in two processes. Quad, the commonest pixel-bin sensor, and clean
# raws, which lose the most to rounding, get a larger share.
start: runs/base_int8.safetensors
output: runs/base_polish.safetensors
cfas: [quad, bayer, nona, quad, qxq, bayer, quad, xtrans]
mix: {missing: 0.45, noisy: 0.55}
steps: 14000
learning_rate: 3.5e-4
decay: 1
validate_every: 4000
seed: 3
