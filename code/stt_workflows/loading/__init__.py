"""What a family declares, and how a package is opened, checked and made ready to run."""
