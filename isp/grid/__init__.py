"""Places on the pixel grid: regions, CFAs, fields of values, and borders."""
