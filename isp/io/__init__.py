"""Reading raws and writing results."""
