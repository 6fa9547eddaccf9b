"""Results with chosen figures, cut down to the keys that matter. test_saved_real_files.py has whole files."""

import json
import re

import pytest
from rich.console import Console

from bot.views.benchmarks import benchmark
from bot.views.report import left_out
from bot.views.terminal import show
from tests.support import kernelwatch
from workers.checks.benchmark.serving.saved import compare_saved
from workers.core.errors import CannotCheck

METRIC = "exact_match,strict-match"


def throughput(folder, *rates, requests=1000, encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    for number, rate in enumerate(rates):
        result = {"elapsed_time": requests / rate, "num_requests": requests, "requests_per_second": rate}
        (folder / f"run{number}.json").write_text(json.dumps(result, indent=4), encoding=encoding)
    return folder


def gsm8k(folder, score, error, answers=()):
    (inner := folder / "model").mkdir(parents=True)
    figures = {"alias": "gsm8k", METRIC: score, "exact_match_stderr,strict-match": error}
    (inner / "results_2025-08-21T10-00-00.json").write_text(json.dumps({"results": {"gsm8k": figures}}))
    samples = [{"doc_id": number, "filter": "strict-match", "exact_match": mark} for number, mark in enumerate(answers)]
    if samples:
        (inner / "samples_gsm8k_2025-08-21T10-00-00.jsonl").write_text("\n".join(map(json.dumps, samples)))
    return folder


@pytest.fixture
def base(tmp_path):
    return tmp_path / "base"


@pytest.fixture
def head(tmp_path):
    return tmp_path / "head"


def test_the_figures_of_vllms_pull_request_23351_settle_nothing(base, head):
    gsm8k(throughput(base, 39.97), 0.8969, 0.0084)
    gsm8k(throughput(head, 40.59), 0.8855, 0.0088)
    done = kernelwatch("bench", "--saved", base, head, "--json")
    report = json.loads(done.stdout)
    speed, accuracy = (finding["message"] for finding in report["findings"])
    assert (done.returncode, report["benchmarks"][0]["rows"][0]["verdict"]) == (0, "unsure")
    assert "+1.6%. A side has only one run" in speed
    assert accuracy.startswith("Accuracy on `gsm8k` is not shown to differ.")


def test_answers_show_a_loss_that_totals_cannot(base, head):
    gsm8k(base, 0.9, 0.0095, [1] * 900 + [0] * 100)
    gsm8k(head, 0.88, 0.0103, [1] * 880 + [0] * 120)
    [finding] = compare_saved(base, head).findings
    assert (finding.rule, "20 got worse and 0 better" in finding.detail) == ("worse-accuracy", True)
    next(head.rglob("*.jsonl")).unlink()
    assert compare_saved(base, head).scores[0].difference.verdict == "not shown to differ"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_lower_rate_is_slower_and_only_a_warning(base, head, encoding):
    report = compare_saved(throughput(base, 40, 40.1, 39.9), throughput(head, 30, 30.1, 29.9, encoding=encoding))
    assert [(finding.rule, finding.severity) for finding in report.findings] == [("slower", "warning")]
    low, high = report.benchmarks[0].rows[0].interval
    assert -0.27 < low < -0.25 < high


def test_the_iterations_of_one_latency_run_count_once(base, head):
    for folder, seconds in ((base, 1.0), (head, 1.1)):
        folder.mkdir()
        (folder / "latency.json").write_text(json.dumps({"avg_latency": seconds, "latencies": [seconds] * 30}))
    assert compare_saved(base, head).benchmarks[0].rows[0].verdict == "unsure"


def test_other_loads_and_broken_files_are_named_and_not_compared(base, head):
    (throughput(base, 40) / "cut.json").write_text('{"requests_per_second": 4')
    report = compare_saved(base, throughput(head, 40, requests=10))
    assert (report.benchmarks, report.checked) == ([], [])
    assert all(word in str(report.not_checked) for word in ("num_requests=10`", "num_requests=1000`", "cut.json"))


def save(folder, *results):
    folder.mkdir()
    for number, result in enumerate(results):
        (folder / f"{number}.json").write_text(json.dumps(result))
    return folder


def test_models_are_kept_apart_unless_an_older_file_does_not_name_its_own(base, head):
    def scored(model, score):
        return {"model_name": model, "results": {"t": {"acc,none": score, "acc_stderr,none": 0.01}}}

    report = compare_saved(
        save(base, scored("o/big", 0.9), scored("o/small", 0.4), {"avg_latency": 1}),
        save(head, scored("/models/big/", 0.3), scored("o/small", 0.4), {"avg_latency": 1, "model_id": "o/big"}),
    )
    verdicts = {score.task: score.difference.verdict for score in report.scores}
    assert verdicts == {"t (model=big)": "worse", "t (model=small)": "not shown to differ"}
    assert [row.label for row in report.benchmarks[0].rows] == ["latency"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"completed": 4}, "requests failed"),
        ({"total_output_tokens": 200}, "output_len=20"),
        ({"mean_ttft_ms": 90}, "slower"),
    ],
)
def test_a_steady_rate_of_requests_hides_nothing(base, head, change, said):
    def runs(**given):
        usual = {"num_prompts": 10, "completed": 10, "total_output_tokens": 100, "mean_ttft_ms": 30} | given
        return [
            usual | {"request_throughput": 10 + n / 100, "mean_ttft_ms": usual["mean_ttft_ms"] + n} for n in range(3)
        ]

    report = compare_saved(save(base, *runs()), save(head, *runs(**change), {"avg_latency": 1}))
    assert said in str([report.findings, report.not_checked])


@pytest.mark.parametrize(("on_base", "on_head"), [(10, 4), (4, 10)])
def test_failed_requests_are_the_one_reason_why_a_load_was_not_timed(base, head, on_base, on_head):
    old, new = ({"request_throughput": 1, "num_prompts": 10, "completed": count} for count in (on_base, on_head))
    report = compare_saved(save(base, old), save(head, new))
    [said] = [*report.findings, *report.not_checked]
    assert "6 of 10" in str(said)


def test_a_large_change_in_single_runs_is_reported_once(base, head):
    report = compare_saved(throughput(base, 40), throughput(head, 20))
    assert [finding.rule for finding in report.findings] == ["possibly-slower"]
    assert left_out(report) == "· not checked: part of benchmark"


def test_the_table_fits_80_columns_with_whole_words_and_figures(base, head):
    def runs(scale):
        return [
            {"max_concurrency": load, "request_throughput": 12 / scale + n / 100, "mean_ttft_ms": 1234 * scale + n}
            for load in (8, 64)
            for n in range(3)
        ]

    console = Console(width=80, record=True)
    show(console, benchmark(compare_saved(save(base, *runs(1)), save(head, *runs(1.2))).benchmarks[0]))
    text = console.export_text()
    assert text.count("(max_concurrency=64)") == 2
    assert len(re.findall(r"\d to [-+]\d", text)) == 4


def test_a_file_without_a_model_is_not_guessed_to_be_one_of_two(base, head):
    both = ({"avg_latency": seconds, "model_id": model} for model, seconds in (("big", 1.2), ("small", 1)))
    report = compare_saved(save(base, {"avg_latency": 1}), save(head, *both))
    assert (report.benchmarks, len(report.not_checked)) == ([], 3)


def test_metadata_splits_the_runs_only_where_it_varies_within_a_side(base, head):
    def runs(commit):
        return [
            {"request_throughput": 10 * tp + n, "commit": commit, "tp": str(tp), "run": str(n)}
            for tp in (1, 8)
            for n in (0, 1)
        ]

    report = compare_saved(save(base, *runs("a")), save(head, *runs("b")))
    assert [(row.label, row.head) for row in report.benchmarks[0].rows] == [
        ("served throughput (`tp=1`)", [10, 11]),
        ("served throughput (`tp=8`)", [80, 81]),
    ]
    assert "The sides differ in `commit` (`a` and `b`)" in report.not_checked[0].reason


def test_failures_that_the_base_has_too_are_named_without_a_warning(base, head):
    run = {"request_throughput": 1, "num_prompts": 10, "completed": 7}
    report = compare_saved(save(base, run), save(head, run))
    assert (report.findings, report.checked) == ([], [])
    assert "3 of 10 failed on the base, and 3 of 10 on the head" in report.not_checked[0].reason


@pytest.mark.parametrize(
    ("metric", "before", "after", "error", "rule"),
    [
        ("wer", 0.10, 0.30, 0.01, "worse-accuracy"),
        ("wer", 0.30, 0.10, 0.01, "better-accuracy"),
        ("bleu", 30.0, 20.0, 0.5, "worse-accuracy"),
        ("mcc", 0.4, -0.1, 0.03, "worse-accuracy"),
        ("perplexity", 900.0, 10.0, 1.0, "better-accuracy"),
        ("word_perplexity", 10.0, float("nan"), "N/A", "worse-accuracy"),
        ("word_perplexity", 10.0, float("inf"), "N/A", "worse-accuracy"),
        ("acc", 0.90, 0.89, 0.05, "accuracy"),
    ],
)
def test_each_metric_is_read_in_its_own_direction(base, head, metric, before, after, error, rule):
    sides = (
        save(folder, {"results": {"t": {f"{metric},none": score, f"{metric}_stderr,none": error}}})
        for folder, score in ((base, before), (head, after))
    )
    report = compare_saved(*sides)
    assert [finding.rule for finding in report.findings] == [rule]
    assert ("A loss of 0.05 on `t` cannot be ruled out" in str(report.not_checked)) == (rule == "accuracy")


def test_an_empty_folder_says_what_belongs_in_it(base, head):
    head.mkdir()
    with pytest.raises(CannotCheck, match="Save results with `vllm bench"):
        compare_saved(throughput(base, 40), head)
