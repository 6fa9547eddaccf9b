"""Fills Redis with a year of vLLM's pull requests, then with ten times as many, and times the pages.

The last days go through the real inbox and scheduler. The rest of the year is copies of all that those left in Redis,
each as much older as it should be; `--days 365` plays every day. A relevant pull request has a table. Most of the
others change Python under `vllm/`, which starts a CPU job, so they are stored too. The baseline is the relevant alone.
GitHub is a class in this file, and runners answer at once with a made-up report of a real one's size.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import timeit
import uuid
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from unittest.mock import patch

from bot.demo import stack
from bot.github.api import Pull, PullApi
from bot.github.events import sign
from bot.github.inbox import Delivery, Inbox
from bot.github.preferences import Preferences
from bot.scheduler.loop import Scheduler
from bot.service.local_redis import local_redis
from bot.service.settings import App
from bot.web.app import create_app
from tests.reports import comparison
from tests.support import table_path
from workers.core.report import Report
from workers.queue.connection import connect
from workers.queue.store import JobStore
from workers.repo.mirror import Commits

RUNS = {"baseline, relevant alone": (600, 600), "a year": (11_000, 600), "ten times that": (110_000, 6000)}
YEAR, DAY_S, ONE_STAYS_OPEN_IN = 365, 86400, 3
PYTHON_SHARE = 0.72
"""Of vLLM's 2,000 latest commits in July 2026, 1,436 changed a Python file under `vllm/`."""
BATCH_SIZES, ROUNDS, WAITING = 35, 20, 10
QUEUES = "cpu", "gpu.NVIDIA_GB300"


class Year:
    def __init__(self, redis_url):
        self.redis, self.app, self.relevant, self.closed = connect(redis_url), App.load(), set(), set()
        self.redis.config_set("appendonly", "no")
        self.secret, self.scheduler = self.app.webhook_secret.get_secret_value(), Scheduler(self.app, redis_url)
        self.jobs, self.times = JobStore(self.redis), Report(comparisons=[made_up_times()])

    def fill(self, pulls, relevant, days):
        pulls, relevant = (round(count * days / YEAR) for count in (pulls, relevant))
        self.relevant = {1 + place * pulls // relevant for place in range(relevant)}
        for day in range(days):
            self.age(1)
            self.play(range(1 + day * pulls // days, 1 + (day + 1) * pulls // days))
        played = self.lives()
        for age in range(days, YEAR, days):
            self.age(age, onto=f":{age} days ago", lives=played)

    def play(self, numbers):
        self.happen("opened", numbers)
        for queue in QUEUES:
            while lease := self.jobs.claim(queue):
                self.jobs.finish(lease, self.times if lease.job.task.gpu else Report.noting("tables", "Checked."))
        self.happen("opened", [])
        self.closed.update(ending := [number for number in numbers if number % ONE_STAYS_OPEN_IN])
        self.happen("closed", ending)

    def lives(self):
        """Each key's seconds to live; -1 for ever."""
        keys, together = self.redis.keys(), self.redis.pipeline()
        for key in keys:
            together.ttl(key)
        return dict(zip(keys, together.execute(), strict=True))

    def age(self, days, onto="", lives=None):
        """With a suffix in `onto`, copies are aged. What never expires is copied too, as if it grew all year."""
        together = self.redis.pipeline()
        for key, left in (lives or self.lives()).items():
            if onto and not 0 <= left <= days * DAY_S:
                together.copy(key, key + onto)
            if left >= 0:
                together.expire(key + onto, left - days * DAY_S)
        together.execute()

    def happen(self, action, numbers):
        where = {"repository": {"full_name": "demo/vllm"}, "installation": {"id": 1}}
        for number in numbers:
            body = json.dumps({"action": action, "pull_request": {"number": number}, **where})
            signature = sign(self.secret, body.encode())
            Inbox(self.redis).store(
                Delivery(id=str(uuid.uuid4()), event="pull_request", body=body, signature=signature)
            )
        while self.scheduler.step():
            pass

    def pages(self):
        """A request for each, with the same jobs waiting in each run."""
        last = max(self.relevant)
        self.relevant.update(waiting := range(10**6, 10**6 + WAITING))
        self.happen("opened", waiting)
        get = create_app(self.redis, self.secret).test_client().get
        paths = {"queue": "/", "report": f"/report/demo/vllm/{last}", "metrics": "/metrics"}
        assert all(get(path).status_code == 200 for path in paths.values())
        return {name: partial(get, path) for name, path in paths.items()}


def made_up_times():
    timed = comparison(dict.fromkeys(range(1, BATCH_SIZES + 1), 0.9))
    for row in timed.rows:
        row.base_us, row.head_us = ([random.gauss(us, 0.1) for _ in range(ROUNDS)] for us in (100, 90))
    return timed


def github_of(year):
    class InMemory(PullApi):
        preferences = Preferences()

        def __init__(self, _client, ref, *_):
            self.ref, self.head = ref, f"{ref.number:040}"

        def read(self):
            return Pull(
                **dict.fromkeys(("title", "text"), "[Kernel] A title as long as those of most pull requests"),
                url=f"http://127.0.0.1/{self.ref}",
                author="a",
                labels=(),
                branch="main",
                is_open=self.ref.number not in year.closed,
                is_draft=False,
                is_private=False,
                head=self.head,
                updated_at=datetime.now(UTC),
            )

        def pin(self):
            return Commits(clone_url="http://127.0.0.1/demo/vllm.git", base="0" * 40, head=self.head)

        def paths(self):
            if self.ref.number in year.relevant:
                return [table_path()]
            has_python = self.ref.number * PYTHON_SHARE % 1 < PYTHON_SHARE  # spread evenly
            return ["vllm/v1/engine/core.py" if has_python else "docs/index.md"]

        def _written(self, *_):
            return random.getrandbits(36)

        find_comment = post_comment = edit_comment = write_check_run = _written

    return InMemory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, choices=(5, 73, 365), default=5, help="how many are played")
    days, os.environ["KERNELWATCH_UNASKED_TUNES"] = parser.parse_args().days, "0"
    with tempfile.TemporaryDirectory() as scratch, stack.fake_github(Path(scratch)) as hub, ExitStack() as servers:
        os.environ |= stack.settings_for(hub, Path(scratch))
        pages = {}
        for name, (pulls, relevant) in RUNS.items():
            year = Year(servers.enter_context(local_redis(Path(scratch, name))))
            with patch("bot.scheduler.loop.PullApi", github_of(year)):
                year.fill(pulls, relevant, days)
                sizes = [year.redis.memory_usage(key, samples=0) or 0 for key in year.lives()]
                pages |= {(name, page): request for page, request in year.pages().items()}
            print(f"{name}: {pulls} pull requests, {relevant} relevant: {sum(sizes) / 1e6:.1f} MB in {len(sizes)} keys")

        # In turns, so that whatever else the machine does slows them all alike.
        turns = [{page: timeit.timeit(request, number=1) for page, request in pages.items()} for _ in range(200)]
        print(f"Median times; {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
        for page in pages:
            print(f"  {', '.join(page)}: {1000 * statistics.median(turn[page] for turn in turns):.1f} ms")


if __name__ == "__main__":
    main()
