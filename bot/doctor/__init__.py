"""Examines an installation. It changes nothing, and each trouble comes with its remedy."""
