"""Noisy gradient descent. It imports the model alone, so that it is an independent check."""
