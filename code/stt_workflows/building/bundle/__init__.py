"""Makes a package into a program that needs no Python."""
