"""A report as a document: the verdict, then the findings, then the evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.views.benchmarks import benchmark, scores
from bot.views.document import Block, Fold, Paragraph, Table
from bot.views.profiles import value_changes
from bot.views.timings import timings
from config_tables.gpus import typical_names
from workers.report import CoverageChange, Finding, Report
from workers.wording import code, counted, listed, short_paths

ICONS = {"error": "❌", "warning": "⚠️", "note": "ℹ️"}
GOOD_NEWS = ("gained-gpu", "faster", "same-speed", "better-accuracy", "loadable", "compiled")
ASIDES = ("copy", "file-mode", "spills", "triton-version")
"""Worth knowing, but not worth a place on a phone's first screen."""
MOST_COVERAGE_ROWS, MOST_FILES = 100, 50


def verdict(report: Report, *, finished: bool = True) -> str:
    errors, warnings = report.count("error"), report.count("warning")
    parts = [counted(errors, "error")] * bool(errors) + [f"{counted(warnings, 'thing')} to decide"] * bool(warnings)
    if not finished:
        return f"{listed(parts)} so far" if parts else "checking"
    if parts:
        return listed(parts)
    if not report.checked:
        return "not checked" if report.not_checked else "nothing to check"
    if any(finding.rule == "unsure" for finding in report.findings):
        return "no problem shown, but not all is settled"
    return "no problem in what could be checked" if report.not_checked else "no problem found"


def heading(report: Report, branch: str = "", *, finished: bool = True) -> Paragraph:
    base = f"{'the merge base' if report.conflict else branch} {code(report.base)}".strip()
    sides = f"· {code(report.head)}{f' against {base}' if report.base else ''}" if report.head else ""
    return Paragraph(sides, lead=f"kernelwatch: {verdict(report, finished=finished)}")


def whole(report: Report, command: str, branch: str = "") -> list[Block]:
    return [heading(report, branch), *findings(report), *evidence(report, command)]


def findings(report: Report) -> Iterator[Block]:
    if report.conflict:
        yield Paragraph("The two sides conflict, so what the target gained since they parted is left out.", icon="ℹ️")
    yield from (_finding(finding) for finding in report.findings if finding.rule not in ASIDES)
    for entry in report.not_checked:
        yield Paragraph(entry.reason, lead=f"Not checked: {entry.check}.", icon="⚪")


def evidence(report: Report, command: str) -> Iterator[Block]:
    if asides := [finding for finding in report.findings if finding.rule in ASIDES]:
        yield Fold(f"Notes: {listed(dict.fromkeys(finding.rule for finding in asides))}", list(map(_finding, asides)))
    for finding in report.findings:
        if finding.check == "tables" and finding.severity != "note" and len(finding.paths) > 1:
            yield _files(finding)
    if report.coverage:
        yield _coverage(report.coverage)
    yield from value_changes(report.value_changes)
    for comparison in report.comparisons:
        yield timings(comparison, command if "--only" in command else f"{command} --only benchmark")
    for measured in report.benchmarks:
        yield from benchmark(measured)
    if report.scores:
        yield scores(report.scores)
    if report.checked:
        summaries = [Paragraph(entry.summary, lead=f"{entry.check}:") for entry in report.checked]
        yield Fold("How this was checked", [*summaries, Paragraph(f"Repeat it with {code(command)}.")])


def _finding(finding: Finding) -> Paragraph:
    icon = "✅" if finding.rule in GOOD_NEWS else ICONS[finding.severity]
    return Paragraph(finding.detail, lead=f"{finding.headline}.", icon=icon)


def _files(finding: Finding) -> Fold:
    names = short_paths(finding.paths[:MOST_FILES])
    rows = [[code(name), finding.particulars.get(path, "")] for path, name in names.items()]
    rest = [Paragraph(f"`--json` lists {len(finding.paths) - MOST_FILES} more.")] if finding.paths[MOST_FILES:] else []
    return Fold(
        f"Which files: {finding.headline}, such as {names[finding.paths[0]]}", [Table(["File", ""], rows), *rest]
    )


def _coverage(changes: Sequence[CoverageChange]) -> Fold:
    by_build, names = defaultdict(list), short_paths(change.path for change in changes)
    for change in changes[:MOST_COVERAGE_ROWS]:
        effects = {
            "gained by": change.gained,
            "native for": change.made_native,
            "lost by": change.lost,
            "only PTX for": change.ptx_only,
        }
        effect = "; ".join(f"{word} {listed(typical_names(sms), most=20)}" for word, sms in effects.items() if sms)
        by_build[change.build].append(
            [code(names[change.path]), f"{code(change.before)} → {code(change.after)}", effect]
        )
    blocks: list[Paragraph | Table] = [Table([build, "Targets", "GPUs"], rows) for build, rows in by_build.items()]
    if rest := changes[MOST_COVERAGE_ROWS:]:
        blocks.append(Paragraph(f"The command below, with `--json`, lists {len(rest)} more."))
    return Fold("Coverage by GPU", blocks)
