"""Turns measurements into findings. Each row has its own verdict, so a good total hides nothing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from workers.core.report import Finding, Location, NotChecked, Report, Severity
from workers.core.task import Thresholds
from workers.core.wording import listed, spans
from workers.measure.ab import Case, Failure, Results
from workers.measure.replay.resolution import HOST_MEMORY_US
from workers.measure.results import Benchmark, Measure, batches_of
from workers.measure.verdicts import is_far_slower
from workers.repo.pins import pinned_triton
from workers.repo.tree import Change

MAX_PLACE_LENGTH = 50
ON_THE_CPU = "Times on a CPU depend on what else is running, so this does not fail the check."
UNCONFIRMED = "A difference in the first run was not confirmed in fresh processes. Run it again to be sure."
HOST_MEMORY = (
    f"It reads a tensor in host memory. That alone can change a launch by {HOST_MEMORY_US} µs from one process to "
    "the next, and the measured change is smaller."
)
FLAKY = "It did not happen again in a fresh process."
UNLABELLED = "the kernel"
"""For cases that differ only in their title and batch size."""


@dataclass(frozen=True)
class TableFile:
    """Findings about a table name its batch sizes, and point to the rows that serve them."""

    path: str
    baseline: str
    locate: Callable[[Sequence[int]], list[Location]]


@dataclass(frozen=True)
class Reporter:
    thresholds: Thresholds
    identity: str
    """Of the head's code or table. An accepted slowdown stays accepted while this is unchanged."""
    advice: Callable[[Sequence[Measure]], str]
    """How to get a verdict for these unsure rows."""
    caveat: str = ""
    """Why users may not see a large slowdown. With a caveat, it is only a warning."""
    table: TableFile | None = None

    def speed(self, benchmarks: Sequence[Benchmark], reported: Collection[str] = ()) -> Iterator[Finding]:
        """`reported` are the labels of rows that already have a finding."""
        for each in benchmarks:
            slower, faster, unsure = (
                [row for row in each.rows if row.verdict == verdict and row.label not in reported]
                for verdict in ("slower", "faster", "unsure")
            )
            if self.table:  # one row serves every layer, so it is no gain if it slows one of them
                faster = [row for row in faster if row.batch not in {other.batch for other in slower}]
            place = partial(where, among=each.rows, by_batch=bool(self.table))
            if slower:
                is_far = any(is_far_slower(row.estimate, self.thresholds) for row in slower)
                fix = f"Retune those rows, or give them the configs of {self.table.baseline}." if self.table else ""
                detail = self._extreme(slower, each), fix, self.caveat if is_far else ""
                severity: Severity = "error" if is_far and not self.caveat else "warning"
                yield self._finding("slower", each.title, f"is slower {place(slower)}", detail, severity, slower)
            if faster:
                yield self._finding("faster", each.title, f"is faster {place(faster)}", [self._extreme(faster, each)])
            if unsure:
                yield self._finding("unsure", each.title, f"has no clear result {place(unsure)}", [self.advice(unsure)])
        if same := [each for each in benchmarks if all(row.verdict == "same" for row in each.rows)]:
            rows, titles = [row for each in same for row in each.rows], "; ".join(each.title for each in same)
            note = "Both sides compile and launch the same code." if all(row.is_same_code for row in rows) else ""
            note = f"It was timed for {rows[0].label}." if self.table else note
            headline = ("The speed", f"is unchanged for {titles}") if same[1:] else (titles, "is as fast as before")
            yield self._finding("same-speed", *headline, [note])

    def failures(self, results: Results, caveat: Callable[[Failure], str]) -> Report:
        """A case that also fails on the base is not the change's problem, and is listed as not checked."""
        report, groups = Report(), defaultdict[tuple[str, bool, str], dict[Case, Failure]](dict)
        for case, failure in (results.head_failures | results.base_failures).items():
            groups[case.title, case in results.base_failures, failure.rule][case] = failure
        for (title, is_on_base, rule), failed in groups.items():
            first, failure = next(iter(failed.items()))
            batches = sorted({case.batch for case in failed if case.batch})
            labels = listed(dict.fromkeys(case.label for case in failed), most=4)
            has_labels = labels != UNLABELLED and (is_on_base or not self.table)
            place = " ".join([f"for {labels}"] * has_labels + [f"at batch {listed(batches)}"] * bool(batches))
            if is_on_base:
                reason = f"{title} was not timed {place}, because the base fails there: {failure.cause}."
                report.not_checked.append(NotChecked(check="benchmark", reason=reason))
                continue
            effect = "cannot be launched" if rule == "launch" else "gives wrong results"
            fix = "Change those rows." if self.table else "The base works there."
            note = caveat(failure) if (title, rule) in results.confirmed_failures else FLAKY
            detail = f"{f'At batch {first.batch}' if first.batch else 'Cause'}: {failure.cause}.", fix, note
            severity: Severity = "warning" if note else "error"
            finding = self._finding(rule, title, f"{effect} {place}", detail, severity, [*failed])
            # Accepted warnings are stored under this wording.
            stored = f"{title}: {'cannot be run' if rule == 'launch' else 'wrong results'} {place}"
            report.findings.append(finding.model_copy(update={"identity": "" if self.table else stored}))
        return report

    def _finding(
        self,
        rule: str,
        title: str,
        predicate: str,
        sentences: Sequence[str],
        severity: Severity = "note",
        rows: Sequence[Measure | Case] = (),
    ) -> Finding:
        return Finding(
            check="benchmark",
            rule=rule,
            severity=severity,
            headline=f"{title} {predicate}",
            detail=" ".join(filter(None, sentences)),
            paths=[self.table.path] if self.table else [],
            locations=self.table.locate([row.batch for row in rows if row.batch]) if self.table else [],
            identity=self.identity if self.table else f"{title} {self.identity}",
        )

    def _extreme(self, rows: Sequence[Measure], benchmark: Benchmark) -> str:
        ratios = [(row.estimate.ratio, index) for index, row in enumerate(rows) if row.estimate]
        end, (ratio, index) = ("worst", max(ratios)) if rows[0].verdict == "slower" else ("best", min(ratios))
        takes, row = f"takes {ratio:.2f}× the time of {self.table.baseline if self.table else 'the base'}", rows[index]
        place = f"at batch {row.batch} for {row.label}" if self.table else where([row], benchmark.rows)
        return f"At {end} it {takes}, {place}." if rows[1:] or self.table else f"It {takes}."


def more_rounds(results: Results, unsure: Sequence[Measure]) -> str:
    """Advice for rows that the A/B runner left unsure."""
    noisy, sentences = [row for row in unsure if row not in results.repeated], []
    if estimates := [row.estimate for row in noisy if row.estimate]:
        low, high = min(estimate.low for estimate in estimates), max(estimate.high for estimate in estimates)
        rounds = max(map(results.rule.rounds_to_settle, noisy))
        sentences.append(
            f"The change is between {low - 1:+.1%} and {high - 1:+.1%}. With this much noise, a verdict would take "
            f"about {rounds} rounds. Run it again, if possible on a GPU with locked clocks."
        )
    if repeated := [row for row in unsure if row not in noisy]:
        sentences += dict.fromkeys(HOST_MEMORY if row in results.biased else UNCONFIRMED for row in repeated)
    return " ".join(sentences)


def benchmarks_of(results: Results, method: Callable[[str], str], words: str) -> list[Benchmark]:
    """One for each title. `method` takes the title."""
    rows, smallest = defaultdict(list), results.rule.thresholds.smallest_change
    for case, row in results.rows.items():
        rows[case.title].append(row)
    return [
        Benchmark(title=title, method=method(title), words=words, smallest_change=smallest, rows=rows[title])
        for title in rows
    ]


def where(rows: Sequence[Measure], among: Sequence[Measure], *, by_batch: bool = False) -> str:
    if by_batch:
        return f"at batch {spans(*([row.batch for row in each if row.batch] for each in (rows, among)))}"
    words = batches_of(rows, among)
    if len(rows) > 1 and len(words) > MAX_PLACE_LENGTH:
        return f"in {len(rows)} of {len(among)} cases"
    return f"{'at' if words.startswith('batch') else 'for'} {words}"


def build_caveats(change: Change, triton: str) -> tuple[str, str]:
    """For Python and Triton that ran alone: that the Triton is not the pinned one, and that CUDA code changed too."""
    is_unbuilt = change.paths(lambda path: path.startswith("csrc/"))
    return other_triton(pinned_triton(change.head), triton), "The change to `csrc/` was not built." * bool(is_unbuilt)


def other_triton(pinned: str | None, used: str) -> str:
    """A caveat, unless the times come from the Triton version that the commit pins."""
    if pinned == used.partition("+")[0]:
        return ""
    return f"This ran on Triton {used}, but the commit {f'pins {pinned}' if pinned else 'does not pin a version'}."
