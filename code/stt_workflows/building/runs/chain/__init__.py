"""Takes an input model through its passes, each from the cache where it can be."""
