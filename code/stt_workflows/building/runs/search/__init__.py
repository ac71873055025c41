"""Tries a workflow's candidates, and delivers the best one that meets the goals."""
