"""Removes neurons from an encoder, and refits the rest on the user's speech."""
