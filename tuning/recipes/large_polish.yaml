# Goes on from large_xtrans.yaml with all five CFAs and larger batches.
start: runs/large_xtrans.safetensors
output: runs/large_polish.safetensors
cfas: [bayer, quad, nona, qxq, xtrans]
steps: 15000
batch: 16
crop: 96
learning_rate: 7.0e-4
decay: 0.9
seed: 1
