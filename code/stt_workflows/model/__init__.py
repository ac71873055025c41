"""The model folder: model.json, and the files and tensors of its graphs."""
