"""The C source of the kernels, and the script that compiles it."""
