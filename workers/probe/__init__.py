"""The sandboxed side: runs a commit's Python with only the standard library, torch and Triton."""
