"""Configs of the kernels written in Helion."""
