"""Measuring on a Dask cluster. Passes run on the host; models and shards of the data travel to the workers."""
