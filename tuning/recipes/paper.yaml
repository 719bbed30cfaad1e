# The architecture, optimiser and loss of Kumar and Yenneti (2026). They give neither the U-Net's
# depth nor its widths: these come close to their 14.78 million parameters. It wants a GPU.
output: runs/paper.safetensors
architecture:
  kind: paper
  widths: [64, 128, 256, 448]
  blocks_down: [1, 1, 1, 1]
  blocks_up: [1, 1, 1, 0]
optimiser: adam
loss: l1-ms-ssim
learning_rate: 1.0e-4
decay: 0
mix: {missing: 0}
steps: 400000
batch: 16
crop: 192
