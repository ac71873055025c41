"""The passes that are for Whisper alone."""
