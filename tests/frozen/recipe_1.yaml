# Goes on from base_xtrans.yaml, in two processes, with all five CFAs. Quad, the commonest
# pixel-bin sensor, and clean raws get a larger share.
start: runs/base_xtrans.safetensors
output: runs/base_long.safetensors
cfas: [quad, bayer, nona, qxq, quad, bayer, nona, qxq, quad, xtrans]
mix: {missing: 0.45, noisy: 0.6}
steps: 60000
learning_rate: 1.5e-3
decay: 0.9
validate_every: 10000
seed: 4
