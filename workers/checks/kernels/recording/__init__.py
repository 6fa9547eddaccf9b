"""Gets real launches of a kernel, by running the commit's tests on fake GPUs."""
