"""Takes a recording from samples to segments. transcription.py joins the parts."""
