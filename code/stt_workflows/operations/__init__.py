"""`run`, `evaluate` and `reproduce`, each from its input to its report."""
