"""One run, from a workflow to its package and report. Start at run.py."""
