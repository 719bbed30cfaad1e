# A LinearRaw DNG to finish in another editor: demosaicked and denoised, with no look baked in.
version: 1
stages:
  - cfa_detect
  - black_level
  - hdr_merge
  - defects
  - crosstalk
  - lens_shading
  - block_gains
  - banding
  - fringes
  - white_balance  # goes back into a tag when the DNG is written
  - demosaic: {method: unified, denoise: 1, precision: float32}
