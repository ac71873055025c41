"""Passes that give or take ONNX graphs."""
