"""The embedded speech sample. It is synthetic: see README.md beside this file."""
