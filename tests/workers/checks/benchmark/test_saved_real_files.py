"""`bench --saved` on files that the real tools wrote. They are in `saved/`.

serve/    vLLM 0.35.0's `bench serve --append-result` (0.9.1's where the name says so), with distilgpt2's tokenizer and
          random prompts. The server was a loopback stub that streamed tokens after set delays, or answered HTTP 500.
sweep/    0.35.0's `bench sweep serve` with that stub: two values of `max_num_seqs`, a warm-up and three runs. The
          head's stub was slower for `max_num_seqs=2`. In `crash`, the client was given an unknown data set.
offline/  `bench latency` at batch 1 and 32, and `bench throughput` with 16 and 64 input tokens, for distilgpt2 on a
          CPU build of 0.32.0.
lm_eval/  lm_eval 0.4.13 with local tasks, and a scripted model whose wrong answers and perplexity were set.

The one edit is that lm_eval's `pretty_env_info`, which describes the machine, is emptied.
"""

import json
import shutil
from pathlib import Path

import pytest
from rich.console import Console

from bot.views.benchmarks import benchmark, scores
from bot.views.terminal import show
from workers.checks.benchmark.serving.saved import compare_saved

SAVED = Path(__file__).with_name("saved")


@pytest.fixture
def compare(tmp_path):
    def compare(base, head, *, leave_out=""):
        """Each side is a list of files or folders. `old>new` renames one."""
        for side, names in (("base", base), ("head", head)):
            (folder := tmp_path / side).mkdir()
            for source, _, name in (each.partition(">") for each in names.split()):
                target = folder / (name or Path(source).name)
                if (SAVED / source).is_dir():
                    shutil.copytree(SAVED / source, target, ignore=shutil.ignore_patterns(leave_out))
                else:
                    shutil.copy(SAVED / source, target)
        return compare_saved(tmp_path / "base", tmp_path / "head")

    return compare


def rows(report, start=""):
    return {row.label: row for each in report.benchmarks for row in each.rows if row.label.startswith(start)}


def warnings(report):
    return [finding.rule for finding in report.findings if finding.severity != "note"]


def reasons(report):
    return " ".join(entry.reason for entry in report.not_checked)


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        ("concurrency", "max_concurrency=8"),
        ("burstiness", "burstiness=0.5"),
        ("chat", "backend=openai-chat"),
        ("swapped", "input_len=4, output_len=16"),
    ],
)
def test_another_load_is_neither_compared_nor_pooled(compare, other, difference):
    report = compare("serve/short.json", f"serve/short-again.jsonl serve/{other}.json")
    assert [len(row.head) for row in rows(report, "served").values()] == [3]
    assert f"The head's run of `vllm bench serve` (`{difference}`) was not compared" in reasons(report)


def test_two_prompt_lengths_give_two_rows(compare):
    report = compare("serve/short.json serve/long.json", "serve/short-again.jsonl serve/long-slow.json")
    short, long = (rows(report)[f"time to the first token (`input_len={length}`)"] for length in (16, 64))
    assert (short.verdict != "slower", long.verdict, reasons(report)) == (True, "slower", "")


def test_two_prompt_lengths_of_the_throughput_benchmark_give_two_rows(compare):
    report = compare(*["offline/throughput-16.json offline/throughput-64.json"] * 2)
    assert set(rows(report)) == {"throughput (`total_len=18`)", "throughput (`total_len=66`)"}
    assert "does not record `input_len` and `output_len`" in reasons(report)


def test_an_old_release_is_compared_with_a_new_one(compare):
    report = compare("serve/short-0.9.1.json", "serve/short.json")
    assert len(rows(report)["served throughput"].head) == 3


def test_latency_files_are_told_apart_by_their_names(compare):
    report = compare(*["offline/latency-1.json>bs1.json offline/latency-32.json>batch_size=32.json"] * 2)
    assert {label: row.change for label, row in rows(report, "latency").items()} == {
        "latency (`batch_size=1`)": 0,
        "latency (`batch_size=32`)": 0,
    }


def test_latency_files_that_cannot_be_told_apart_are_not_pooled(compare):
    report = compare(*["offline/latency-1.json>out1.json offline/latency-32.json>out2.json"] * 2)
    assert (report.checked, "seem to have different loads" in reasons(report)) == ([], True)


@pytest.mark.parametrize("leave_out", ["", "summary.json", "run=*"])
def test_a_sweep_counts_each_run_once(compare, leave_out):
    report = compare("sweep/base", "sweep/head", leave_out=leave_out)
    served = rows(report, "served")
    assert {label: (len(row.base), len(row.head)) for label, row in served.items()} == {
        f"served throughput (`max_num_seqs={count}`)": (3, 3) for count in (1, 2)
    }
    assert [row.change < -0.15 for row in served.values()] == [False, True]
    assert reasons(report) == ""


def test_a_crash_in_the_head_s_sweep_is_a_warning(compare):
    assert warnings(compare("sweep/base", "sweep/base sweep/crash")) == ["failed-requests"]


def test_the_runs_after_a_failed_one_still_count(compare):
    report = compare("serve/short.json", "serve/interrupted.json")
    assert len(rows(report)["served throughput"].head) == 3
    assert report.findings[0].headline.startswith("10 of 40 requests failed on the head")


def test_the_runs_after_a_cut_off_one_still_count(tmp_path):
    first, *rest = (SAVED / "serve/short.json").read_text().splitlines()
    (cut := tmp_path / "cut.json").write_text("\n".join([rest[0], first[:200], rest[1]]))
    report = compare_saved(SAVED / "serve/short.json", cut)
    assert len(rows(report)["served throughput"].head) == 2
    assert "cut.json:2` was skipped: it is not valid JSON" in reasons(report)


def test_failed_requests_are_a_warning(compare):
    report = compare("serve/all-200.json", "serve/150-of-200-fail.json")
    assert (warnings(report), rows(report)) == (["failed-requests"], {})
    assert report.findings[0].headline.startswith("150 of 200 requests failed on the head")


def test_a_slow_tail_shows_although_the_mean_is_the_same(compare):
    report = compare("serve/steady.json", "serve/tail.json")
    assert [label for label, row in rows(report).items() if row.verdict == "slower"] == ["p99 time to the first token"]
    assert abs(rows(report)["time to the first token"].change) < 0.02


def test_a_slow_tail_is_a_warning_even_from_one_run(tmp_path):
    for name in ("steady", "tail"):
        (tmp_path / name).write_text((SAVED / f"serve/{name}.json").read_text().splitlines()[-1])
    assert warnings(compare_saved(tmp_path / "steady", tmp_path / "tail")) == ["possibly-slower"]


@pytest.mark.parametrize(
    ("base", "head", "leave_out", "expected"),
    [
        ("right-36", "right-30", "", ["worse-accuracy"]),
        ("right-36", "right-30", "samples_*", ["possibly-worse-accuracy"]),
        ("right-30", "right-36", "samples_*", []),
        ("perplexity-10", "perplexity-900", "", ["worse-accuracy"] * 2),
        ("perplexity-10", "perplexity-900", "samples_*", ["possibly-worse-accuracy", "worse-accuracy"]),
        ("perplexity-10", "perplexity-10.3", "", ["worse-accuracy"] * 2),
        ("perplexity-10", "perplexity-10-again", "", []),
        ("perplexity-900", "perplexity-10", "", []),
        ("chrf-good", "chrf-bad", "", ["worse-accuracy"]),
    ],
)
def test_losses_of_quality(compare, base, head, leave_out, expected):
    assert warnings(compare(f"lm_eval/{base}", f"lm_eval/{head}", leave_out=leave_out)) == expected


def test_scores_from_the_samples_are_lm_eval_s_own(compare):
    report = compare("lm_eval/perplexity-10", "lm_eval/perplexity-900")
    written = json.loads(next(SAVED.glob("lm_eval/perplexity-900/*/results*")).read_text())["results"]
    assert [score.lost for score in report.scores] == [8, 8, 8]
    for score in report.scores:
        assert score.head == pytest.approx(written[score.task][f"{score.metric},none"])


def test_a_run_without_samples_does_not_borrow_an_earlier_run_s(tmp_path):
    shutil.copytree(SAVED / "lm_eval/right-36/tiny", head := tmp_path / "head")
    shutil.copy(next(SAVED.glob("lm_eval/right-30/tiny/results*")), head)
    [score] = compare_saved(SAVED / "lm_eval/right-36", head).scores
    assert (score.head, score.lost) == (0.75, None)


def test_labels_and_figures_stay_whole_at_80_columns(compare):
    report = compare("sweep/base lm_eval/perplexity-10", "sweep/head lm_eval/perplexity-900")
    console = Console(width=80, record=True)
    show(console, [*benchmark(report.benchmarks[0]), scores(report.scores)])
    lines = console.export_text().splitlines()
    figures = lines[lines.index("p99 time to the first token (max_num_seqs=2) in ms") + 1]
    assert figures.split()[:3] == ["331.78", "506.60", "+52.7%"]
    assert "+533.3103 to +1580.7658" in lines[lines.index("prose, word_perplexity") + 1]
