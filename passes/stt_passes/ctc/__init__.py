"""What the passes need to know about CTC models."""
