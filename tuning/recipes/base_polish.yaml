# Goes on from base_int8.yaml, in two processes, with the turns of base_long.yaml.
start: runs/base_int8.safetensors
output: runs/base_polish.safetensors
cfas: [quad, bayer, nona, qxq, quad, bayer, nona, qxq, quad, xtrans]
mix: {missing: 0.5, noisy: 0.55}
steps: 18000
learning_rate: 3.0e-4
decay: 1
validate_every: 6000
seed: 3
