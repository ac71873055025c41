"""The ways to run Whisper: as three graphs, as one ONNX graph, or in OpenVINO GenAI."""
