"""Stages that take or give a mosaic, other than demosaicking."""
