"""A local page on which a listener judges where the package and the original differ."""
