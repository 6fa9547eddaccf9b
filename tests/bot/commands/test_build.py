"""When a pull request's own code may be built."""

from datetime import timedelta

import pytest

from bot.demo.state import MAINTAINER
from workers.core.report import Checked, Report

QUEUE, SOURCE = "nvcc.13.0", {"csrc/novel.cu": "// one\n"}
BUILT = Report(checked=[Checked(check="build", summary="Compiled it.")])


@pytest.fixture
def builds(bot):
    bot.runners.announce(QUEUE, "a runner", 600)

    def builds():
        bot.settle()
        return [record.job for record in bot.jobs.records(bot.jobs.waiting(QUEUE))]

    return builds


def test_a_maintainers_own_pull_request_is_built_automatically(hub, vllm, builds):
    hub.open_pull(vllm, "Kernel", SOURCE, author=MAINTAINER)
    assert len(builds()) == 1


def test_trust_belongs_to_the_approved_commit(hub, vllm, builds):
    pull = hub.open_pull(vllm, "Kernel", SOURCE)
    hub.review(pull, "stranger")
    assert (builds(), pull.comments, hub.checks(pull)["kernelwatch / build"].conclusion) == ([], [], "neutral")
    hub.review(pull, MAINTAINER)
    assert [job.commits.head for job in builds()] == [pull.head]
    hub.push(pull, {"csrc/novel.cu": "// two\n"})
    assert not builds()


def test_build_on_command(hub, vllm, bot, builds):
    pull = hub.open_pull(vllm, "Kernel", SOURCE)
    builds()
    hub.say(pull, "listed", "/build")
    assert not builds()
    assert "must approve" in pull.bot_comments[-1].body
    hub.say(pull, MAINTAINER, "/BUILD --archs 9.0, 10.0+ptx CUDA = 13.0")
    assert [job.task.archs for job in builds()] == ["9.0 10.0+PTX"]
    bot.jobs.finish(bot.jobs.claim(QUEUE), BUILT)
    builds()
    assert "**The build: no problem found.** It is for commit" in pull.bot_comments[-1].body
    assert hub.checks(pull)["kernelwatch / build"].conclusion == "success"


def test_a_build_that_was_asked_for_can_be_cancelled(hub, vllm, builds):
    pull = hub.open_pull(vllm, "Kernel", SOURCE, author=MAINTAINER, draft=True)
    hub.say(pull, MAINTAINER, "/build")
    assert builds()
    hub.say(pull, MAINTAINER, "/cancel")
    assert not builds()


def test_a_command_does_not_grant_trust_to_a_push_that_came_after_it(hub, vllm, bot, builds):
    pull = hub.open_pull(vllm, "Kernel", SOURCE)
    comment = hub.say(pull, MAINTAINER, "hello")
    builds()
    comment.versions, comment.created_at = ["/build"], comment.created_at - timedelta(minutes=1)
    event, payload = hub.webhooks[-1]
    hub.deliver(event, payload | {"comment": hub.json.comment(pull, comment)})
    assert not builds()


@pytest.mark.parametrize(("typed", "answer"), [("cuda=12.8", "only CUDA 13.0"), ("archs=hopper", "`archs`: ")])
def test_what_cannot_start_says_why(hub, vllm, builds, typed, answer):
    pull = hub.open_pull(vllm, "Kernel", SOURCE, author=MAINTAINER, draft=True)
    hub.say(pull, MAINTAINER, f"/build {typed}")
    assert not builds()
    assert any(answer in comment.body for comment in pull.bot_comments)


@pytest.mark.parametrize(
    ("files", "title"),
    [
        ({"requirements/cuda.txt": "flashinfer-python==9\n"}, "not checked: the pin of flashinfer-python"),
        ({"csrc/novel.cuh": "#error\n"}, "not checked: novel.cuh"),
        ({"vllm/novel.py": "@helion.kernel\ndef kernel(): ...\n"}, "not checked: novel.py"),
    ],
)
def test_changes_that_nothing_examines_get_a_neutral_check_and_no_comment(hub, vllm, builds, files, title):
    pull = hub.open_pull(vllm, "Bump", files)
    builds()
    run = hub.checks(pull)["kernelwatch / build"]
    assert (run.conclusion, run.output["title"], pull.comments) == ("neutral", f"No result · {title}", [])


def test_python_without_a_kernel_is_skipped(hub, vllm, builds):
    pull = hub.open_pull(vllm, "Plain", {"vllm/novel.py": "x = 1\n"})
    builds()
    assert ({run.conclusion for run in hub.checks(pull).values()}, pull.comments) == ({"skipped"}, [])
