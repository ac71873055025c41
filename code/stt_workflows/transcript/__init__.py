"""What users get back: segments, words, captions and notices."""
