"""Error rates, latency and memory, with their uncertainty."""
