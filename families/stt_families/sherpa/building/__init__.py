"""Writes what every package for sherpa-onnx holds."""
