"""The package that works on its own, and the output folder that holds it."""
