"""Takes live audio to captions, with the same scheduler, review and writers as a file."""
