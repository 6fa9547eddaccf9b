"""Changed kernels are timed after they are compiled, and `/bench` and `/tune` take a kernel's name."""

import re

import pytest
import requests

from bot.demo.state import MAINTAINER
from tests.reports import kernel_tuning
from workers.checks.kernels.results import KernelResult
from workers.core.report import Checked, Report

H100 = "gpu.NVIDIA_H100_80GB_HBM3"
CHECKED = [Checked(check="kernels", summary="Compiled.")]


@pytest.fixture
def queued(bot):
    bot.runners.announce(H100, "a runner", 600)

    def queued():
        bot.schedule()
        return [record.job.task for record in bot.jobs.records(bot.jobs.waiting(H100))]

    return queued


@pytest.fixture
def compiled(hub, vllm, bot):
    def compiled(author="contributor", **statuses):
        pull = hub.open_pull(vllm, "Change a kernel", {"vllm/ops.py": "# one\n"}, author=author)
        bot.schedule()
        kernels = [KernelResult(name=name, path="vllm/ops.py", status=status) for name, status in statuses.items()]
        while bot.jobs.waiting("cpu"):
            claim = bot.jobs.claim("cpu")
            is_compiling = claim.job.task.work == "compile-kernels"
            bot.jobs.finish(claim, Report(kernels=kernels, checked=CHECKED) if is_compiling else Report())
        bot.schedule()
        return pull

    return compiled


def test_a_strangers_changed_kernel_waits_for_the_command_that_the_comment_gives(hub, queued, compiled):
    pull = compiled(add="changed", scale="same")
    assert not queued()
    assert "reply `/bench h100 kernel=add`" in pull.bot_comments[0].body
    hub.say(pull, MAINTAINER, "/bench h100 kernel=add")
    assert [task.kernels for task in queued()] == [("add",)]


def test_at_a_trusted_commit_only_changed_code_is_timed(hub, queued, compiled):
    pull = compiled(add="changed", scale="same", broken="failed", fresh="new")
    hub.review(pull, MAINTAINER)
    assert [task.kernels for task in queued()] == [("vllm/ops.py::add",)]
    assert hub.checks(pull)["kernelwatch / benchmark"].conclusion is None


def test_a_maintainers_own_kernel_is_timed_as_soon_as_it_has_compiled(queued, compiled):
    compiled(MAINTAINER, add="changed")
    assert [task.work for task in queued()] == ["launches"]


def test_the_same_code_calls_for_no_gpu(hub, queued, compiled):
    pull = compiled(scale="same")
    hub.review(pull, MAINTAINER)
    assert not queued()
    assert hub.checks(pull)["kernelwatch / benchmark"].conclusion == "skipped"


def test_with_no_gpu_runner_the_speed_is_named_as_not_checked(compiled):
    assert "The speed and output of `add` were not checked" in compiled(add="changed").bot_comments[0].body


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/bench kernel=_a,b_kernel on H100", {"work": "launches", "kernels": ("_a", "b_kernel")}),
        ("/bench h100 --kernel vllm/ops.py::add", {"work": "launches", "kernels": ("vllm/ops.py::add",)}),
        ("/bench h100 script=`benchmark_moe.py`", {"work": "script", "script": "benchmark_moe.py"}),
        ("/bench h100 kernel batch=4", {"work": "kernels", "batch_sizes": (4,)}),
        ("/tune kernel = add", {"work": "tune-kernel", "kernel": "add"}),
    ],
)
def test_names_as_people_type_them(hub, queued, compiled, command, expected):
    hub.say(compiled(), MAINTAINER, command)
    assert [task.model_dump(include=set(expected)) for task in queued()] == [expected]


def test_a_tuned_kernel_comes_with_its_patch(hub, bot, queued, compiled):
    hub.say(pull := compiled(), MAINTAINER, "/tune h100 kernel=add")
    queued()
    bot.jobs.finish(claim := bot.jobs.claim(H100), Report(kernel_tunings=[tuning := kernel_tuning()]))
    queued()
    assert "a patch is ready" in pull.bot_comments[-1].body
    [comment] = [each.body for each in pull.bot_comments if "git apply" in each.body]
    [url] = re.findall(rf"curl -fsSL '?(\S+/tuned/{claim.job.id}.patch[^\s']*)", comment)
    assert requests.get(url, timeout=10).text == tuning.patch


def test_a_push_ends_the_tuning_of_a_kernel_since_its_code_is_no_longer_trusted(hub, queued, compiled):
    hub.say(pull := compiled(), MAINTAINER, "/tune h100 kernel=add")
    assert queued()
    hub.push(pull, {"vllm/ops.py": "# two\n"})
    assert not queued()


@pytest.mark.parametrize("report", [None, Report(checked=[Checked(check="tune", summary="Tuned.")])])
def test_tuning_a_kernel_neither_holds_up_a_check_nor_passes_one(hub, bot, queued, compiled, report):
    hub.say(pull := compiled(scale="same"), MAINTAINER, "/tune h100 kernel=add")
    assert queued()
    if report:
        bot.jobs.finish(bot.jobs.claim(H100), report)
        queued()
    assert hub.checks(pull)["kernelwatch / benchmark"].conclusion == "skipped"
    assert not any("Wait for them" in comment.body for comment in pull.bot_comments)
