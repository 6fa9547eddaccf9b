"""Compares results that people saved from their own runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from workers.checks.benchmark.findings import Reporter
from workers.checks.benchmark.serving.accuracy import compare_scores
from workers.checks.benchmark.serving.pairing import Pairing, paired
from workers.checks.benchmark.serving.results import Results, read_results
from workers.checks.benchmark.serving.runs import LENGTH_TOLERANCE, Figure, Run
from workers.core.errors import CannotCheck
from workers.core.report import Finding, Report
from workers.core.task import SMALLEST_CHANGE, Thresholds
from workers.core.wording import code, counted, listed
from workers.measure.results import Benchmark, Measure
from workers.measure.verdicts import estimate_unpaired, rounds_to_settle

MIN_USEFUL_RUNS = 4
LARGE_SLOWDOWN, LARGE_TAIL_SLOWDOWN = 1.25, 2
"""From this ratio on, a row without a verdict is a warning. Percentiles are far noisier than means."""
MAX_SPREAD = 1.5
"""Repeats of one load are closer than this."""
UNRECORDED = {"latency": ("batch_size", "input_len", "output_len"), "throughput": ("input_len", "output_len")}
NAMING = "Put the load in each file's name, as in `bs8_in1024_out128.json`."


def compare_saved(base_folder: Path, head_folder: Path) -> Report:
    base, head = read_results(base_folder), read_results(head_folder)
    for folder, results in ((base_folder, base), (head_folder, head)):
        if not (results.runs or results.evals or results.crashes):
            advice = (
                "Save results with `vllm bench`'s `--output-json` or `--save-result`, or lm_eval's `--output_path`."
            )
            raise CannotCheck(" ".join([f"{code(folder)} has no results.", *results.skipped[:5], advice]))
    reports = [Report(base=str(base_folder), head=str(head_folder)), *_failures(base, head)]
    reports += [*_speed(base.runs, head.runs), compare_scores(base.evals, head.evals)]
    report = Report.merged([*reports, *map(_not_checked, base.skipped + head.skipped)])
    if not (report.evidence or report.findings):
        return report
    summary = (
        "Compared saved results. The machine and the server's settings are not in the files, and were not checked."
    )
    return Report.merged([report, Report.noting("benchmark", summary)])


def _failures(base: Results, head: Results) -> Iterator[Report]:
    """Token counts are ignored here, because failed requests are missing from them."""
    for pairing in paired(base.runs, head.runs):
        (old_failed, old_sent), (failed, sent) = (
            (sum(run.failed for run in side), sum(run.requests for run in side))
            for side in (pairing.base, pairing.head)
        )
        title = pairing.titled(f"`vllm bench {pairing.label}`")
        if failed and failed / sent > old_failed / (old_sent or 1):
            on_base = (
                f"On the base, {old_failed:,} of {old_sent:,} failed." if old_sent else "The base has no such run."
            )
            detail = f"{on_base} Runs with failed requests were not timed. Look for the cause in the server's log."
            yield _warning("failed-requests", f"{failed:,} of {sent:,} requests failed on the head in {title}", detail)
        elif old_failed:
            counts = f"{old_failed:,} of {old_sent:,} failed on the base, and {failed:,} of {sent:,} on the head"
            yield _not_checked(f"Runs of {title} with failed requests were not timed: {counts}.")
    if len(head.crashes) > len(base.crashes):
        detail = f"The base has {len(base.crashes)}. See {listed(map(code, head.crashes), 3)}."
        yield _warning("failed-requests", f"The head's sweep has {counted(len(head.crashes), 'failed run')}", detail)
    elif base.crashes:
        yield _not_checked(f"Some runs of the sweep failed. See {listed(map(code, base.crashes + head.crashes), 3)}.")


def _speed(base: Sequence[Run], head: Sequence[Run]) -> Iterator[Report]:
    base, head = _timed(base, head)
    lengths, samples = _length_classes([*base, *head]), dict[str, list[list[Figure]]]()
    for pairing in paired(*([_with_lengths(run, lengths) for run in side] for side in (base, head))):
        if reason := _why_not_comparable(pairing):
            yield _not_checked(reason)
            continue
        yield from map(_not_checked, _assumptions(pairing))
        runs = *pairing.base, *pairing.head
        for name in dict.fromkeys(name for run in runs for name in run.figures):
            sides = [
                [run.figures[name] for run in side if name in run.figures] for side in (pairing.base, pairing.head)
            ]
            if all(sides):
                samples[pairing.titled(name)] = sides
            else:
                yield _not_checked(
                    f"The {name} was not compared, because only the {'base' if sides[0] else 'head'} recorded it."
                )
    if samples:
        yield _timings(samples)


def _timed(base: Sequence[Run], head: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    """Leaves out the runs with failed requests. Where that is all of one side's for a load, the other's go too."""
    old, new = list[Run](), list[Run]()
    for pairing in paired(base, head):
        if not any(side and all(run.failed for run in side) for side in (pairing.base, pairing.head)):
            old += (run for run in pairing.base if not run.failed)
            new += (run for run in pairing.head if not run.failed)
    return old, new


def _length_classes(runs: Sequence[Run]) -> dict[tuple[str, float], float]:
    """Maps each length to the smallest one that counts as the same."""
    classes, first = {}, dict[str, float]()
    for name, length in sorted({pair for run in runs for pair in run.lengths.items()}):
        if length > first.get(name, 0) * (1 + LENGTH_TOLERANCE):
            first[name] = length
        classes[name, length] = first.get(name, length)
    return classes


def _with_lengths(run: Run, classes: dict[tuple[str, float], float]) -> Run:
    lengths = {name: f"{classes[name, length]:.2f}".rstrip("0").rstrip(".") for name, length in run.lengths.items()}
    return replace(run, settings=run.settings | lengths)


def _why_not_comparable(pairing: Pairing[Run]) -> str | None:
    name = f"`vllm bench {pairing.label}`"
    if not (pairing.base and pairing.head):
        return pairing.why_unmatched(f"run of {name}")
    for side, runs in (("base", pairing.base), ("head", pairing.head)):
        times = [run.main.time for run in runs]
        if _unrecorded(pairing) and max(times) > min(times) * MAX_SPREAD:
            return (
                f"{pairing.titled(name)} was not compared. The {side}'s runs differ by {max(times) / min(times):.1f}×, "
                f"so they seem to have different loads, and the files do not say which. {NAMING}"
            )
    return None


def _unrecorded(pairing: Pairing[Run]) -> list[str]:
    known = pairing.base[0].settings.keys() & pairing.head[0].settings.keys()
    return [name for name in UNRECORDED.get(pairing.label, ()) if name not in known]


def _assumptions(pairing: Pairing[Run]) -> Iterator[str]:
    if unknown := listed(map(code, _unrecorded(pairing))):
        yield f"`vllm bench {pairing.label}` does not record {unknown}. They are assumed to match. {NAMING}"
    old, new = pairing.base[0].tags, pairing.head[0].tags
    if changed := [
        f"{code(name)} ({code(old[name])} and {code(new[name])})"
        for name in old
        if new.get(name, old[name]) != old[name]
    ]:
        yield f"The sides differ in {listed(changed, 4)}. This is assumed not to change the load."


def _timings(samples: dict[str, list[list[Figure]]]) -> Report:
    rows, large = list[Measure](), dict[str, float]()
    for label, (old, new) in samples.items():
        old_times, new_times = ([figure.time for figure in side] for side in (old, new))
        before, after = ([figure.value for figure in side] for side in (old, new))
        estimate = estimate_unpaired(old_times, new_times, len(samples))
        rows.append(Measure(label=label, unit=old[0].unit, base=before, head=after, estimate=estimate))
        ratio = geometric_mean(new_times) / geometric_mean(old_times)
        if rows[-1].verdict == "unsure" and ratio >= (LARGE_TAIL_SLOWDOWN if old[0].is_tail else LARGE_SLOWDOWN):
            large[label] = ratio
    method = "Runs with the same load are repeats. They are not paired, because their order is unknown."
    benchmarks = [Benchmark(title="Saved runs", method=method, rows=rows)]
    caveat = "Saved runs cannot be repeated here, so this is only a warning."
    reporter = Reporter(Thresholds(), "", lambda unsure: _advice(unsure, len(rows)), caveat)
    findings = reporter.speed([benchmarks[0].model_copy(update={"title": "The head"})], reported=large)
    report = Report(benchmarks=benchmarks, findings=list(findings))
    if not large:
        return report
    worst_first = sorted(large, key=large.__getitem__, reverse=True)
    times = listed((f"{large[label]:.2f}× for {label}" for label in worst_first), 3)
    detail = f"Compared with the base, its time is {times}. There are too few runs to be sure. Save more on each side."
    return Report.merged([report, _warning("possibly-slower", "The head is possibly much slower", detail)])


def _advice(unsure: Sequence[Measure], rows: int) -> str:
    row = max(unsure, key=lambda row: abs(row.change))
    runs = min(len(row.base), len(row.head))
    change = f"The {'largest of these changes' if unsure[1:] else 'change'} is {row.change:+.1%}"
    change += f", for {row.label}" if unsure[1:] else ""
    if row.estimate:
        needed = max(MIN_USEFUL_RUNS, rounds_to_settle(row.estimate, runs, rows, SMALLEST_CHANGE))
        return f"{change}. That is within the noise of {counted(runs, 'run')}. Save about {needed} runs on each side."
    cause = "A side has only one run" if runs == 1 else "All runs have the same value"
    return (
        f"{change}. {cause}, so the noise is unknown. Save {MIN_USEFUL_RUNS} or more runs on each side, taking turns."
    )


def _warning(rule: str, headline: str, detail: str) -> Report:
    return Report(
        findings=[Finding(check="benchmark", rule=rule, severity="warning", headline=headline, detail=detail)]
    )


def _not_checked(reason: str) -> Report:
    return Report.skipping("benchmark", reason)
