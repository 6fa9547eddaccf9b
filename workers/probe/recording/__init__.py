"""Runs a commit's own tests on a fake GPU, and records the Triton launches that they make."""
