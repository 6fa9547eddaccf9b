"""vLLM's source as trees, and the sandbox in which it runs."""
