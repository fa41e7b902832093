"""Score a model on a data set, beside floors that need no training."""
