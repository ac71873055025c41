"""Data sets, recognised from their path and read into one form."""
