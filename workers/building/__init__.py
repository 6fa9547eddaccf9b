"""What only a compiler, a linker or a finished wheel can show."""
