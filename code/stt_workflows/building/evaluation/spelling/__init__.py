"""Brings the ways of writing the same words to one form, so that spelling is not counted as an error."""
