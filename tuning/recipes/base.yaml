# isp train tuning/recipes/base.yaml --pictures FOLDER
output: runs/base.safetensors
architecture:
  widths: [32, 48]
  blocks_down: [1, 2]
  blocks_up: [2, 0]
  context: 16
  split_first: true
  decoder: 1
steps: 100000
batch: 16
crop: 72
learning_rate: 2.0e-3
