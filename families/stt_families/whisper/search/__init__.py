"""Finds the likeliest tokens, greedily or with beams."""
