"""Turns timed words into sentences, paragraphs, subtitles and captions."""
