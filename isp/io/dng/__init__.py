"""DNG 1.7, read and written."""
