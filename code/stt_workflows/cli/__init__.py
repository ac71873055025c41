"""The commands, one to a file. Each imports its work inside `execute`, so that `--help` is quick."""
