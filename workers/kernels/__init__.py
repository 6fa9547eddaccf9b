"""Times tables against each other, and judges the result."""
