"""The A/B bench: the same raws through two or more routes."""
