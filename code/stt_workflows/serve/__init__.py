"""Serves a package over HTTP (OpenAI's API and KServe v2) and gRPC (KServe v2)."""
