"""Which runners are online."""

import re
from collections import Counter

from redis import Redis

from config_tables.cuda import Toolkit
from workers.jobs.connection import run_script

QUEUE = re.compile(r"cpu|(gpu|gpus\.\d{1,3})\.\S{1,100}|nvcc\.\d{1,2}\.\d{1,2}")
"""Runners write the roster, and one that writes nonsense must not stop the scheduler."""
ANNOUNCE = "redis.call('ZADD', 'runners', now + ARGV[2], ARGV[1])"
ONLINE = """
redis.call('ZREMRANGEBYSCORE', 'runners', '-inf', now)
return redis.call('ZRANGE', 'runners', 0, -1)
"""


class Roster:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def announce(self, queue: str, runner: str, seconds: float) -> None:
        run_script(self._redis, ANNOUNCE, f"{queue} {runner}", seconds)

    def queues(self) -> Counter[str]:
        """How many runners serve each."""
        named = (entry.partition(" ")[0] for entry in run_script(self._redis, ONLINE))
        return Counter(filter(QUEUE.fullmatch, named))

    def devices(self) -> list[str]:
        return sorted(queue.removeprefix("gpu.") for queue in self.queues() if queue.startswith("gpu."))

    def toolkits(self) -> list[str]:
        """The CUDA versions that some runner can build with, the newest first."""
        versions = (queue.removeprefix("nvcc.") for queue in self.queues() if queue.startswith("nvcc."))
        return sorted(versions, key=lambda version: Toolkit.parse(version).version, reverse=True)
