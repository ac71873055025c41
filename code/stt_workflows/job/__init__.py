"""One run of a workflow: what it needs beforehand, and the delivery of its package and report."""
