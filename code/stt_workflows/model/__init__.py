"""The model folder and its model.json."""
