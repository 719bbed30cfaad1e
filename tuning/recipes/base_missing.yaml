# Goes on from base.yaml with more missing samples, which so small a model learns last.
start: runs/base.safetensors
output: runs/base_missing.safetensors
mix: {missing: 0.5}
steps: 10000
learning_rate: 3.0e-4
decay: 1
seed: 1
