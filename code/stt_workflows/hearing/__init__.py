"""What the core asks of a family, and what comes back: the timed words of one piece of speech."""
