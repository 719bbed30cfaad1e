"""Training and exporting the unified network. Needs the `train` extra."""
