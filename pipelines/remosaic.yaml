# A Bayer DNG that other converters open. Without `mosaic`, it is a LinearRaw DNG.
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
  - demosaic: {method: unified, denoise: 0}
  - mosaic
