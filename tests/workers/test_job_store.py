import pytest

from tests.support import eventually
from workers.jobs.agenda import Agenda
from workers.jobs.records import Job
from workers.jobs.roster import Roster
from workers.jobs.store import MOST_ATTEMPTS, JobStore
from workers.jobs.waking import Sweeper
from workers.report import Report
from workers.source.mirror import Commits
from workers.task import Task

COMMITS = Commits(clone_url="http://127.0.0.1:9/vllm.git", base="a" * 40, head="b" * 40)


def job(name, device=None, priority=0):
    return Job(id=name, owner="pull", commits=COMMITS, task=Task(work="benchmark", device=device), priority=priority)


@pytest.fixture
def jobs(redis):
    return JobStore(redis)


def state(jobs, name="a"):
    return jobs.records([name])[0].state


def test_a_job_runs_once_however_often_it_is_submitted(jobs):
    jobs.submit(job("a"))
    lease = jobs.claim("cpu")
    jobs.submit(job("a"))
    assert jobs.claim("cpu") is None
    assert jobs.finish(lease, Report(head="b"))
    assert jobs.records(["a"])[0].report == Report(head="b")
    assert jobs.changed.take().item == "pull"


def test_jobs_go_by_exact_device_then_priority_then_age(jobs):
    for queued in (job("low", "H", 1), job("z", "H"), job("a", "H"), job("other", "H_PCIe")):
        jobs.submit(queued)
    assert [jobs.claim("gpu.H").job.id for _ in range(3)] == ["z", "a", "low"]
    assert jobs.claim("gpu.H") is None


def test_only_the_current_lease_can_finish(jobs):
    jobs.submit(job("a"))
    lost = jobs.claim("cpu", seconds=0)
    jobs.sweep()
    current = jobs.claim("cpu")
    assert not jobs.renew(lost)
    assert not jobs.finish(lost, Report())
    assert jobs.renew(current)


def test_a_cancelled_job_stores_nothing(jobs):
    jobs.submit(job("a"))
    lease = jobs.claim("cpu")
    jobs.cancel("a")
    assert not jobs.finish(lease, Report())
    assert state(jobs) == "cancelled"


def test_a_job_that_keeps_killing_runners_ends(jobs):
    jobs.submit(job("a"))
    for _ in range(MOST_ATTEMPTS):
        assert jobs.claim("cpu", seconds=0)
        jobs.sweep()
    assert state(jobs) == "crashed"


def test_a_job_does_not_wait_for_ever(jobs):
    jobs.submit(job("a"), longest_wait_s=0)
    jobs.sweep()
    assert (state(jobs), jobs.claim("cpu")) == ("expired", None)


def test_lost_messages_are_sent_again_and_never_pile_up(jobs, redis, redis_url):
    sweeper = Sweeper(redis, redis_url)
    jobs.submit(job("a"))
    Roster(redis).announce("cpu", "runner", 30)
    for _ in range(2):
        sweeper.sweep()
        sweeper.sweep()
        assert redis.llen("wake.cpu") == 1
        redis.delete("wake.cpu")


def test_a_silent_runner_leaves_the_roster(redis):
    Roster(redis).announce("gpu.H", "runner", 1)
    assert Roster(redis).devices() == ["H"]
    assert eventually(lambda: not Roster(redis).devices())


def test_news_that_comes_during_the_work_is_kept(redis):
    agenda = Agenda(redis, "news")
    agenda.add("pull")
    taken = agenda.take()
    assert agenda.take() is None
    agenda.add("pull")
    agenda.done(taken)
    agenda.done(agenda.take())
    assert not redis.keys("news*")
