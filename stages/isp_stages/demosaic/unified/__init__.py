"""The unified network: an encoder for each CFA, one shared core, one decoder."""
