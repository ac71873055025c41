"""Reads a CTC checkpoint, writes its graph, and runs the original to compare it with."""
