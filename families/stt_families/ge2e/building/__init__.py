"""Reads a Parakeet checkpoint, writes its graphs, and runs the original to compare them with."""
