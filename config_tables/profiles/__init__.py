"""Hardware profiles: `.muh` files, which describe an accelerator and how vLLM is to run on it."""
