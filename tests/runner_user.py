"""The runners' Redis user, with the rules that the Helm chart and the docs give it."""

from pathlib import Path

RUNNER_RULES = (Path(__file__).parents[1] / "helm/runner-rules.txt").read_text().strip()


def as_runner(redis, redis_url):
    """Creates the user, and returns its URL."""
    redis.execute_command("ACL", "SETUSER", "runner", "reset", "on", ">secret", *RUNNER_RULES.split())
    return f"redis://runner:secret@{redis_url.partition('@')[2]}"
