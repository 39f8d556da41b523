"""`Statistic`, the training loop, and whatever else a pass computes for every kind of model."""
