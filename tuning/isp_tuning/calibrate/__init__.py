"""From a sensor's dark frame, flat field and chart to its camera file.

Each step, such as `black`, `shading` or `colour`, has a `calibrate` function. Its result's
`values` are keys of the camera file, which `camera_file.update` writes.
"""
