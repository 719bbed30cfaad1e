"""Tools on top of the pipeline: training and the making of raws."""
