"""The data model: a frame, its metadata and colour profile, and CFA detection."""
