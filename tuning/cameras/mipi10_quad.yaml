# A 12 MP Quad sensor's MIPI RAW10 dump: isp run full frame.raw --camera mipi10_quad.yaml
version: 1
layout: {width: 4000, height: 3000, bits: 10, packing: mipi, stride: 5008}
cfa: quad:BGGR
black_level: 64
white_level: 1023
white_balance: [2.1, 1.0, 1.7]
ccm: [[1.7, -0.6, -0.1], [-0.2, 1.4, -0.2], [0.0, -0.8, 1.8]]
noise: {shot: 4.0e-4, read: 2.0e-6}
