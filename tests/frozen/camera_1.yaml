version: 1
layout: {width: 32, height: 24, bits: 14, packing: u16le, align: lsb, stride: 64, offset: 0}
cfa: quad:RGGB
black_level: [[200, 200], [200, 200]]
white_level: 16383
white_balance: [2.0, 1.0, 1.5]
illuminants:
  - {temperature: 2850, white_balance: [1.3, 1, 2.5], ccm: [[1.5, -0.3, -0.2], [-0.3, 1.5, -0.2], [0, -0.8, 1.8]]}
  - {temperature: 6500, white_balance: [2.1, 1, 1.4], ccm: [[1.6, -0.5, -0.1], [-0.2, 1.5, -0.3], [0, -0.5, 1.5]]}
tone_curve: [[0, 0], [0.3, 0.4], [1, 1]]
baseline_exposure: 0.25
noise:
  - {gain: 1, shot: 1.0e-5, read: 1.0e-8}
  - {gain: 4, shot: [4.0e-5, 4.0e-5, 5.0e-5], read: 2.0e-7}
gain: 2
exposures: [[1, 1], [1, 1]]
defects: [[5, 6]]
missing: [[1, 1]]
block_gains: [[1.0, 1.01], [0.99, 1.0]]
shading: [[[1.1, 1, 1], [1, 1, 1]], [[1, 1, 1], [1, 1, 1.1]]]
orientation: 3
