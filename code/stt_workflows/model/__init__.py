"""The model folder: model.json, checkpoints, and the files and tensors of graphs."""
