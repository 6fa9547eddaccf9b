"""The block fp8 GEMM family."""
