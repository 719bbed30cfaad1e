# Adds an encoder for another CFA (--cfa) to a model (--start). Its other CFAs do not change.
start: base
output: runs/base_xtrans.safetensors
cfas: [xtrans]
train: encoders
steps: 8000
batch: 8
crop: 72
learning_rate: 3.0e-3
validate_every: 2000
