"""The release of stt-workflows."""

__version__ = "0.2.0"
