import pytest

from bot.scheduler import indexing
from bot.web.app import create_app
from workers.checks.kernels.results import REACH, Reach
from workers.core.report import Report


@pytest.fixture(autouse=True)
def _no_delay(monkeypatch):
    monkeypatch.setattr(indexing, "FIRST_STEP_S", 0)
    monkeypatch.setattr(indexing, "NEXT_STEP_S", 0)


def online(bot, count):
    for name in range(count):
        bot.runners.announce("cpu", str(name), 60)
    bot.schedule()


def finish_step(bot, waiting):
    lease, report = bot.jobs.claim("cpu"), Report()
    assert (lease.job.task.work, lease.job.commits.head) == ("index-kernels", lease.job.commits.base)
    report[REACH] = [Reach(reached=7 - waiting, missed={"no test reaches it": 3}, waiting=waiting)]
    bot.jobs.finish(lease, report)
    bot.schedule()


def front_page(bot, hub):
    return create_app(bot.redis, hub.webhook_secret).test_client().get("/").text


def test_spare_runners_index_the_target_and_the_queue_page_shows_it(bot, hub, vllm):
    hub.open_pull(vllm, "Docs", {"README.md": "a"})
    online(bot, 1)
    assert not bot.jobs.waiting("cpu")

    online(bot, 2)
    assert "demo/vllm · finding the tests of each kernel" in front_page(bot, hub)
    finish_step(bot, waiting=2)
    assert "can compile 5 of its 10 Triton kernels. Idle runners have yet to try 2." in front_page(bot, hub)
    finish_step(bot, waiting=0)
    assert "can compile 7 of its 10 Triton kernels.</p>" in front_page(bot, hub)

    hub.open_pull(vllm, "More docs", {"README.md": "b"})
    bot.schedule()
    assert not bot.jobs.waiting("cpu")

    vllm.write("refs/heads/main", {"vllm/new.py": ""})
    hub.open_pull(vllm, "Later docs", {"README.md": "c"})
    bot.schedule()
    assert len(bot.jobs.waiting("cpu")) == 1


def test_a_private_repository_is_not_named(bot, hub, small_vllm):
    hub.open_pull(hub.host("demo/secret", small_vllm, private=True), "Docs", {"README.md": "a"})
    online(bot, 2)
    finish_step(bot, waiting=2)
    assert "secret" not in front_page(bot, hub)


def test_a_failed_step_is_not_repeated_at_the_same_commit(bot, hub, vllm):
    hub.open_pull(vllm, "Docs", {"README.md": "a"})
    online(bot, 2)
    bot.jobs.finish(bot.jobs.claim("cpu"), Report.skipping("kernels", "There is no torch."))
    bot.schedule()
    assert not bot.jobs.waiting("cpu")
