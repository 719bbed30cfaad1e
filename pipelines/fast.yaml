# A correct full-size photograph as quickly as possible: no denoising or sharpening.
version: 1
stages:
  - cfa_detect
  - black_level
  - hdr_merge
  - defects: {find: false}
  - lens_shading
  - block_gains
  - white_balance
  - demosaic: {method: lmmse, denoise: 0}
  - highlights
  - lens_profile
  - ccm
  - exposure: {auto: true}
  - look
  - orient
  - crop
  - resize
  - gamma
  - tone
