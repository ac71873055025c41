"""Sees that every stretch of detected speech ends as words or as a notice. Start at review.py."""
