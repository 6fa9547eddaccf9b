"""GitHub behind a small interface."""
