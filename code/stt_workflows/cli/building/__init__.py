"""The commands that make and measure packages."""
