"""Measures the sharpness, noise, colour and flatness of a raw or of a finished picture.

`subject.load` reads and develops. Each of `sharpness`, `noise`, `colour` and `flatness` has a
`measure` function, whose result `limits.check` turns into a pass or a fail.
"""
