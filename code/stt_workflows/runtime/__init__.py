"""Runs a model folder: what families and backends provide, and the path from audio to text."""
