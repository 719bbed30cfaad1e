"""Makes raws from ordinary pictures by running a pipeline in reverse."""
