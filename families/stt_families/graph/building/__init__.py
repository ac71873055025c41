"""Pins the shapes of a plain graph."""
