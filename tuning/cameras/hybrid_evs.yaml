# Quad with an event pixel in each red and each blue block.
version: 1
cfa: quad:RGGB
missing: [[1, 1], [3, 3]]
