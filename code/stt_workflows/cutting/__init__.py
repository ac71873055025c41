"""Finds the speech in samples, and cuts it into chunks that fit a model. It knows nothing of models."""
