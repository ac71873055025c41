"""Runs a model folder: backends (OpenVINO, ONNX Runtime) and families (Whisper, CTC)."""
