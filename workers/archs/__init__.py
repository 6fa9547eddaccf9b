"""Arch coverage: which GPU gets which kernel from the commit's own CMake."""
