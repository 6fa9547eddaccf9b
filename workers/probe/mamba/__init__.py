"""Mamba's selective state update."""
