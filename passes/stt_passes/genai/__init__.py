"""Passes for the folder that OpenVINO GenAI and OpenVINO Model Server load."""
