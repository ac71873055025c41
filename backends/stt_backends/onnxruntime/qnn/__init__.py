"""Qualcomm's NPU, through ONNX Runtime's QNN plug-in: the backend, the compiler and its pass."""
