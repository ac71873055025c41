"""Compiles graphs for Qualcomm's NPU ahead of time."""
