"""The fused mixture-of-experts family."""
