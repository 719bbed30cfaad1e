"""Aligns the frames of a burst, and merges their samples into one frame."""
