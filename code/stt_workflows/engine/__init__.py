"""The pass interface, the cache, and the runs that chain passes."""
