"""Passes that give or take OpenVINO graphs."""
