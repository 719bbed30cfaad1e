"""What stages measure a frame with: statistics, noise and clip levels."""
