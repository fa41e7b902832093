"""The PyTorch backbone and its second head."""
