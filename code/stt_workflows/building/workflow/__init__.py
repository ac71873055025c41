"""Reading, upgrading and checking a workflow file."""
