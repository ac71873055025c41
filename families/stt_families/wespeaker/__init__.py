"""Speaker encoders that users bring as an ONNX file in WeSpeaker's layout."""
