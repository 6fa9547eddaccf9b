"""Finds a better table for a GPU."""
