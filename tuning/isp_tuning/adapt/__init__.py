"""Fits the network to a real sensor from its own raws, with no truth."""
