"""Stages that take camera RGB to the colours of the picture."""
