"""What tables, GPUs, models and CUDA targets are: pure functions and data."""
