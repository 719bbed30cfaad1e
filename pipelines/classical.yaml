# The finished photograph, by remosaic and a Bayer method.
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
  - demosaic: {method: remosaic, denoise: 0.8}
  - highlights
  - lens_profile
  - ccm
  - local_tone
  - exposure: {auto: true}
  - look
  - hue_saturation
  - orient
  - crop
  - resize
  - gamma
  - tone
  - curve
  - lut
  - sharpen
