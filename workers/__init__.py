"""Does the work, and knows nothing of GitHub's API."""
