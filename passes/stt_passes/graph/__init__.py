"""What the passes need to know about a plain graph, one that is not a recogniser."""
