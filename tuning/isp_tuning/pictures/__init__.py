"""Ordinary pictures, as the commands find and read them."""
