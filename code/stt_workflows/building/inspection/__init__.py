"""What this machine's devices and compilers can do, and what they make of a graph."""
