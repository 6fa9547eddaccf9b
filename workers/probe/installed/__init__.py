"""Layers of an installed vLLM, with its compiled code and its own choice of kernel."""
