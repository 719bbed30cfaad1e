"""Resolves stages into a plan of ops, and runs it tile by tile."""
