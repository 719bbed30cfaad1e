# Scene-referred linear sRGB: `full` without the look. A neutral at the white level is 1.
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
  - white_balance
  - demosaic: {method: unified, denoise: 1, precision: float32}
  - highlights
  - lens_profile
  - ccm
  - exposure
  - orient
  - crop
  - resize
