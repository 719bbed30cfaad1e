# Goes on from base_xtrans.yaml with the core rounded to 8 bits.
start: runs/base_xtrans.safetensors
output: runs/base_int8.safetensors
int8: true
cfas: [bayer, quad, nona, qxq, xtrans]
mix: {missing: 0.4}
steps: 30000
learning_rate: 7.0e-4
decay: 0.9
seed: 2
