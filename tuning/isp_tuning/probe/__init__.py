"""Finds a headerless dump's layout, CFA and levels from its bytes. Start at `probing.probe`."""
