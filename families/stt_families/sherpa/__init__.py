"""What Whisper and Parakeet share when sherpa-onnx runs them."""
