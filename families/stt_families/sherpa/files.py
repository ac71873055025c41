"""The files of a package for sherpa-onnx, under the names that its examples use."""

FORMAT = "sherpa"
LIBRARY = "sherpa-onnx"
TOKENS_FILE = "tokens.txt"
DETECTOR_FILE = "silero_vad.onnx"
