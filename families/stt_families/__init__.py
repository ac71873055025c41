"""The model families that come with stt-workflows. Like any others, they are found through entry points."""
