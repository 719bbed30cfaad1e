"""Small stored results of every pipeline, stage and method: no change of look goes unseen."""
