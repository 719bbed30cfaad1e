"""Work on many files: finding inputs, naming outputs, what may be replaced, and workers."""
