"""Reads the workflow files that were written for Olive, from its release 0.6 to today's."""
