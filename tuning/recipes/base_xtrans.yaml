# Adds an X-Trans encoder to the result of base_missing.yaml. The other CFAs do not change.
start: runs/base_missing.safetensors
output: runs/base_xtrans.safetensors
cfas: [xtrans]
train: encoders
steps: 8000
batch: 8
crop: 72
learning_rate: 3.0e-3
validate_every: 2000
