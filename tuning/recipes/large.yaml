# isp train tuning/recipes/large.yaml --pictures FOLDER
output: runs/large.safetensors
architecture: {widths: [64, 96, 128], blocks_down: [2, 2, 1], blocks_up: [2, 1, 0], context: 32}
steps: 60000
batch: 8
crop: 96
learning_rate: 1.5e-3
