"""Times what was recorded on both sides, and says how certain each result is."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from config_tables.hardware.gpus import short_name
from workers.checks.benchmark.findings import FLAKY, Reporter, benchmarks_of, build_caveats, more_rounds
from workers.checks.benchmark.launches import findings
from workers.checks.benchmark.launches.pairs import Attempt, Pair, Recording
from workers.checks.benchmark.launches.timing import longest, time_pairs
from workers.checks.benchmark.tasks import BenchTask
from workers.core.errors import CannotCheck
from workers.core.progress import Progress
from workers.core.report import Checked, Finding, Report
from workers.core.wording import code, counted, listed
from workers.measure.replay.resolution import NOISE_US, PLACEMENT_US
from workers.measure.results import BENCHMARKS, Conditions, Measure
from workers.repo.tree import Change
from workers.runtime.probing import ProbeError

METHOD = (
    "Each time is for the Triton launches of one call, with its inputs restored and the L2 cache cold. "
    f"It is not serving speed, and can be off by {NOISE_US} µs for each launch."
)


@dataclass(frozen=True)
class Judge:
    change: Change
    task: BenchTask
    progress: Progress
    conditions: Conditions
    identity: str

    def report(self, recording: Recording, kernels: Collection[str] | None, *, times_same_code: bool = False) -> Report:
        """Of the calls that launch these kernels, or of all."""
        by_title = self._by_title(recording.pairs, kernels)
        differing = {
            title: [p for p in own if times_same_code or not p.is_same_code] for title, own in by_title.items()
        }
        outputs = {
            title: findings.on_outputs(title, pairs, self.identity)
            if pairs
            else findings.on_same_code(title, by_title[title])
            for title, pairs in differing.items()
        }
        try:
            speed = self._speed({title: longest(pairs) for title, pairs in differing.items() if pairs})
        except ProbeError as error:
            raise CannotCheck(f"A kernel failed with {code(error)} while it was timed.") from error
        report = findings.joined(speed, outputs)
        report.findings += self._broken([each for each in recording.attempts if each.breaks])
        if by_title:
            report.checked.append(Checked(check=findings.CHECK, summary=self._summary(recording)))
        return report

    def _by_title(self, pairs: Sequence[Pair], kernels: Collection[str] | None) -> dict[str, list[Pair]]:
        """A call that launches several of the kernels has one time, and goes by all of them."""
        by_title, names = defaultdict(list), findings.short_names({each for p in pairs for each in p.head.kernels})
        for pair in sorted(pairs, key=lambda pair: not pair.attempt.input.is_engine):
            if own := [each for each in pair.head.kernels if kernels is None or each in kernels]:
                first, *rest = (code(names[each], 120) for each in own)
                by_title[f"{first}{f' with {listed(rest, 3)}' * bool(rest)} on {self._gpu}"].append(pair)
        return by_title

    def _speed(self, by_title: Mapping[str, Sequence[Pair]]) -> Report:
        results = time_pairs(by_title, self.task.thresholds, self.progress)
        reporter = partial(Reporter, self.task.thresholds, self.identity, partial(more_rounds, results))
        report = reporter().failures(results, lambda _: "Its test may not make the same call every time.")
        report[BENCHMARKS] = benchmarks_of(results, lambda _: f"{self.conditions}. {METHOD}", self.task.words)
        for benchmark in report[BENCHMARKS]:
            rows = [row for row in benchmark.rows if not row.is_too_small]
            caveat = self._caveat or _caveat_on_speed(by_title[benchmark.title], rows)
            if rows:
                report.findings += reporter(caveat).speed([benchmark.model_copy(update={"rows": rows})])
            else:
                report.not_checked.append(findings.too_small(benchmark))
        return report

    def _broken(self, attempts: Sequence[Attempt]) -> Iterator[Finding]:
        """One for each file. It is certain only if it happens again in a fresh process."""
        for file in dict.fromkeys(each.input.file for each in attempts):
            first, *_ = alike = [each for each in attempts if each.input.file == file]
            self.progress(f"Running {first.source} again in a fresh process")
            first.sessions[1].restart()
            is_repeated = first.sessions[1].run(first.input).outcome == "failed"
            yield findings.on_broken(alike, self._doubt(first) if is_repeated else FLAKY)

    def _doubt(self, broken: Attempt) -> str:
        given = broken.input
        if not (given.is_test or given.is_engine) and self.change.paths(given.file.__eq__):
            return "This ran the target branch's version of the script, which the change edits."
        return self._caveat

    def _summary(self, recording: Recording) -> str:
        ran = [each for each in recording.attempts if each.head.outcome != "skipped"]
        tests = [each for each in ran if each.input.is_test]
        others = [each.source for each in ran if each not in tests and each.head.calls]
        sources = [counted(len(tests), "test case"), *others] if tests else others
        summary = f"Ran {listed(sources)} on {self._gpu}, on both sides, without vLLM's compiled code."
        if unknown := sum(each.head.outcome != "passed" and not each.breaks for each in tests):
            summary += f" Of the test cases, {unknown} need such code or fail on the base too."
        return summary

    @property
    def _gpu(self) -> str:
        return short_name(self.task.device or "")

    @property
    def _caveat(self) -> str:
        return next(filter(None, build_caveats(self.change, self.conditions.triton)), "")


def _caveat_on_speed(pairs: Sequence[Pair], rows: Sequence[Measure]) -> str:
    """Why a slower kernel may still be right to merge."""
    if any(pair.base.torch_ops != pair.head.torch_ops for pair in pairs):
        return "Its launcher's torch operations changed too, and those were not timed."
    if any(pair.base.tensors.keys() != pair.head.tensors.keys() for pair in pairs):
        return "Its launcher takes other tensors now, so it may be doing more work."
    if any(pair.output == "different" for pair in pairs):
        return "Its output differs too, so this may be the price of a fix."
    if all(min(row.head) - min(row.base) < PLACEMENT_US for row in rows if row.verdict == "slower"):
        return f"That is under {PLACEMENT_US} µs, so the cause may be where each side's tensors lie in memory."
    return ""
