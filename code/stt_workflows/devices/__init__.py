"""What a backend declares, and where a model runs."""
