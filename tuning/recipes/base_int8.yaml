# Goes on from base_long.yaml, in two processes, with the core rounded to 8 bits.
start: runs/base_long.safetensors
output: runs/base_int8.safetensors
int8: true
cfas: [bayer, quad, nona, qxq, xtrans]
mix: {missing: 0.5}
steps: 2000
learning_rate: 1.2e-4
decay: 1
validate_every: 2000
seed: 2
