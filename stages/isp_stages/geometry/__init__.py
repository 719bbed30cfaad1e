"""Stages that move or resample pixels."""
