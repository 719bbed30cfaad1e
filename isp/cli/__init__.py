"""The `isp` command."""
