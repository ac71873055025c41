"""Data sets, audio decoding and segmentation."""
