"""A stand-in for GitHub on loopback, shared by the demo, the tests and the benchmarks."""
