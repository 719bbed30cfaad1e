"""Stages that denoise and sharpen RGB."""
