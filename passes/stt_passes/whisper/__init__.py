"""What the passes need to know about Whisper."""
