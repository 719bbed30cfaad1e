# Goes on from large_xtrans.yaml with the Bayer encoder alone, in larger batches.
start: runs/large_xtrans.safetensors
output: runs/large_bayer.safetensors
cfas: [bayer]
train: encoders
steps: 2000
batch: 16
crop: 72
learning_rate: 4.0e-4
decay: 1
seed: 1
