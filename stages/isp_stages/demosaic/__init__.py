"""The demosaic stage, its methods, and their weights."""
