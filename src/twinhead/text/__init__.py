"""Text without a model: tokens, values, keywords."""
