"""The files that models are made from and saved as: checkpoints, ONNX graphs and the Hub."""
