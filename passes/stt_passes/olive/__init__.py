"""Olive's passes in our chains, and two of ours in Olive's."""
