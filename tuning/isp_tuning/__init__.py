"""Tools on top of the pipeline: synthesis, comparison, evaluation and training."""
