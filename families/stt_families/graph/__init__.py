"""Plain graphs: arrays in, arrays out."""
