"""Whole models, with made-up results in place of `vllm bench`."""

from types import SimpleNamespace

import pytest

from config_tables.specs.bench import ModelBench
from workers.checks.benchmark.serving import review
from workers.checks.benchmark.serving.runs import read_run
from workers.checks.benchmark.tasks import ServingTask
from workers.core.progress import quietly

ASKED = ModelBench(model="org/Model")


@pytest.fixture
def measure(monkeypatch):
    monkeypatch.setattr(review, "conditions", lambda *_: "")

    def measure(head_seconds, head_tokens=1000):
        """The head's runs of the throughput benchmark take these times, and every other run takes 1 s."""
        order, head_seconds = [], iter(head_seconds)

        def tools(name):
            def speed(tool):
                order.append(name)
                seconds = next(head_seconds) if (name, tool) == ("h", "throughput") else 1
                throughput = {"requests_per_second": 1 / seconds, "num_requests": 10}
                throughput["total_num_tokens"] = head_tokens if name == "h" else 1000
                return read_run({"avg_latency": seconds} if tool == "latency" else throughput, "result.json")

            side = SimpleNamespace(tree=SimpleNamespace(label=name), is_compiled=True)
            return SimpleNamespace(asked=ASKED, side=side, context=SimpleNamespace(progress=quietly), speed=speed)

        task = ServingTask(device="NVIDIA_H200", bench=ASKED)
        return review._ModelReview(tools("b"), tools("h"), task).run(None), "".join(order)

    return measure


def test_a_slowdown_fails_the_check_only_after_a_second_series_of_runs(measure):
    report, order = measure([1.25] * 4)
    [finding] = report.findings
    assert (finding.severity, finding.headline) == ("error", "Model on H200 is slower for throughput")
    assert order == "bhhb" * 3
    assert (report.benchmarks[0].rows[0].unit, report.benchmarks[0].rows[0].head) == ("requests/s", [0.8] * 4)


def test_requests_that_end_early_do_not_count_as_faster(measure):
    [finding] = measure([0.5] * 30, head_tokens=500)[0].findings
    assert (finding.rule, finding.severity) == ("launch", "warning")
    assert "50 tokens per request on the head, but 100 on the base" in finding.detail


def test_a_slowdown_that_the_second_series_does_not_show_is_unsure(measure):
    [finding] = measure([1.25, 1.25, 1, 1])[0].findings
    assert (finding.rule, finding.severity) == ("unsure", "note")
    assert "was not confirmed" in finding.detail
