"""Talks to people; the only holder of GitHub credentials."""
