"""Groups changes of coverage by cause, and puts each group into words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from config_tables.gpus import typical_names
from workers.archs.blame import Blame
from workers.report import CoverageChange, Finding, Severity
from workers.wording import code, counted, file_names, listed


@dataclass(frozen=True)
class Kind:
    rule: str
    severity: Severity
    field: str
    verb: tuple[str, str]
    consequence: str


KINDS = (
    Kind(
        "lost-gpu",
        "warning",
        "lost",
        ("loses", "lose"),
        'A call there would fail with "no kernel image is available" or a missing op. '
        "Restore the arch, unless nothing calls this code on that GPU.",
    ),
    Kind(
        "ptx-only",
        "warning",
        "ptx_only",
        ("keeps only PTX for", "keep only PTX for"),
        "The driver must then compile it at start-up, which fails where the driver is older than the toolkit.",
    ),
    Kind("gained-gpu", "note", "gained", ("gains", "gain"), ""),
)


def coverage_findings(changes: Sequence[CoverageChange], blame: Blame) -> Iterator[Finding]:
    for kind in KINDS:
        per_build: dict[tuple[str, tuple[int, ...]], list[CoverageChange]] = defaultdict(list)
        for change in changes:
            if sms := getattr(change, kind.field):
                per_build[change.build, tuple(sms)].append(change)
        # The same files and GPUs in several builds are one cause.
        causes: dict[tuple[tuple[int, ...], tuple[str, ...]], list[CoverageChange]] = defaultdict(list)
        for (_, sms), group in per_build.items():
            causes[sms, tuple(change.path for change in group)] += group
        for (sms, paths), group in causes.items():
            yield _finding(kind, sms, paths, group, blame)


def _finding(
    kind: Kind, sms: Sequence[int], paths: Sequence[str], group: list[CoverageChange], blame: Blame
) -> Finding:
    gpus = typical_names(sms)
    files = file_names(paths) if len(paths) <= 3 else counted(len(paths), "source file")
    builds = listed(dict.fromkeys(f"the {change.build}" for change in group))
    first = group[0]
    step = f"{code(first.before)} → {code(first.after)}"
    if len(paths) > 3 or len({(change.before, change.after) for change in group}) > 1:
        step = f"{file_names([first.path])}, for one: {step}"
    return Finding(
        check="archs",
        rule=kind.rule,
        severity=kind.severity,
        headline=f"{listed(gpus, most=8)} {kind.verb[len(gpus) > 1]} {files}",
        detail=f"In {builds} ({step}). {kind.consequence}".strip(),
        paths=list(paths),
        sms=list(sms),
        locations=blame.of(first.path),
    )
