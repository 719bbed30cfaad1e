"""Work on many files: finding inputs, naming outputs, resuming and workers."""
