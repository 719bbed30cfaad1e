# Adds an X-Trans encoder to the result of large.yaml. The other CFAs' results do not change.
start: runs/large.safetensors
output: runs/large_xtrans.safetensors
cfas: [xtrans]
train: encoders
steps: 7000
batch: 8
crop: 72
learning_rate: 3.0e-3
validate_every: 2000
