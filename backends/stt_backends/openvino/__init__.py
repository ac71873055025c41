"""OpenVINO on a CPU, GPU or NPU."""
