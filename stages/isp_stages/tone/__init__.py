"""Stages that set brightness and contrast."""
