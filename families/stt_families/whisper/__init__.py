"""Whisper: features, folded padding, the decoding loop, timestamps and retries."""
