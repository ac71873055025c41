"""Reads files, pipes and microphones, and gives 16 kHz mono samples."""
