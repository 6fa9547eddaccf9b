"""Compares what both sides load, choose and launch for the same tables, and names changed code that never ran."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from typing import Any

from config_tables.families import is_loader
from config_tables.families.base import TableName
from config_tables.families.problem import Problem
from config_tables.families.table import Table
from config_tables.hardware.gpus import Catalogue, device_for, short_name
from workers.checks.tables.findings import report_of
from workers.checks.tables.loaders.cases import Case, default_cases, table_cases
from workers.checks.tables.loaders.running import Answer, Failure, run_cached, run_cases
from workers.checks.tables.loaders.statements import Statement, changed_statements
from workers.core.report import NotChecked, Report
from workers.core.wording import code, counted, file_names, listed
from workers.repo.tree import Change
from workers.runtime.probing import python_of
from workers.runtime.sandbox import Sandbox

MAX_FAILURES = 3
ANY_GPU = "NVIDIA_H200"
DOING = {"dtype_names": "names a table", "lookup": "loads a table", "launches": "launches a kernel"}
IF_INTENDED = "If this is intentional, show that it is faster, for example with `/bench`."

Pair = tuple[Case, Answer, Answer]


def review_loaders(
    change: Change,
    changed: Sequence[str],
    families: Collection[type[TableName]],
    tables: Mapping[str, Table],
    bad_imports: Collection[str],
    gpus: Catalogue,
    sandbox: Sandbox,
) -> Report:
    """`changed` and `bad_imports` are Python files. `tables` have no error on the head. Raises CannotCheck."""
    removed, added = changed_statements(change, list(filter(is_loader, changed)))
    cases = [*table_cases(tables, gpus), *default_cases(families)]
    # Launching takes most of the time, and matters little to a file that only helps to load and choose.
    launched = {family for family in families if any(map(family.is_loader, changed))}
    cases = [case for case in cases if case.question != "launches" or case.family in launched]
    at_import = dict.fromkeys((each.path, each.top_line) for each in added if each.top_line)
    imports = [Case("statement", device_for(ANY_GPU), {"path": path, "line": line}) for path, line in at_import]
    with ThreadPoolExecutor() as pool:
        on_head = pool.submit(run_cases, python_of(change.head), sandbox, cases + imports, added)
        before, after = run_cached(change.base, sandbox, cases, removed), on_head.result()

    worked = [case for case in cases if case in before and case in after and not before[case].failure]
    failed = {case: after[case].failure for case in worked + imports if case in after}
    failures = [(case, _with_origin(failure, case, bad_imports)) for case, failure in failed.items() if failure]
    edited = change.paths(tables.__contains__)
    pairs = [(case, before[case], after[case]) for case in worked if not failed[case] and case.table not in edited]
    report = report_of([*_failures(failures, changed), *_differences(pairs)])
    if report.count("error"):
        return Report(findings=[finding for finding in report.findings if finding.severity == "error"])
    reasons = list(dict.fromkeys(failure.error for _, failure in failures if failure.origin == "kernelwatch"))
    for reason in reasons[:MAX_FAILURES]:
        gap = f"Some changed code needs a GPU, a build or another package, so it was not run: {code(reason, 150)}."
        report.not_checked.append(NotChecked(check="tables", reason=gap))
    report.not_checked += [*_not_run(added, after.values(), "changed"), *_not_run(removed, before.values(), "removed")]
    return Report.merged([report, *_summary(pairs)])


def _with_origin(failure: Failure, case: Case, bad_imports: Collection[str]) -> Failure:
    """The probe lacks packages and parts of vLLM, so a failed import counts only where reading the file shows it too.

    A new statement has no base to compare with, so it counts only where it fails by itself.
    """
    origin = failure.origin
    if origin == "import" or (case.question == "statement" and failure.error.startswith("NameError")):
        origin = "commit" if failure.path in bad_imports else "kernelwatch"
    if case.question == "statement" and (origin, failure.path) != ("commit", case.arguments["path"]):
        origin = "kernelwatch"
    return failure.model_copy(update={"origin": origin})


def _failures(failures: Iterable[tuple[Case, Failure]], changed: Sequence[str]) -> list[tuple[str, Problem]]:
    """One for each place that raises."""
    problems: dict[tuple[str, int], Problem] = {}
    for case, failure in failures:
        if failure.origin == "kernelwatch":
            continue
        path = failure.path or changed[0]
        is_certain = failure.origin == "commit" and (path in changed or is_loader(path))
        doing = "imports the file" if case.question == "statement" else DOING.get(case.question, "chooses a config")
        cause = f"The error is {code(failure.error)}. The target branch does not fail here."
        headline = f"vLLM {'fails' if is_certain else 'may fail'} in {{}} when it {doing}"
        example = f"One case is {file_names([case.table])}." if case.table else ""
        problem = Problem(
            "loader-error", "error" if is_certain else "warning", headline, cause, (failure.line,), example
        )
        problems.setdefault((path, failure.line), problem)
    return [(path, problem) for (path, _), problem in problems.items()][:MAX_FAILURES]


def _differences(pairs: Sequence[Pair]) -> Iterator[tuple[str, Problem]]:
    lookups = {case.table: (old.result, new.result) for case, old, new in pairs if case.question == "lookup"}
    used = {path for path, (old, _) in lookups.items() if path and _is_used(path, old)}
    lost = {path for path in used if not _field(lookups[path][1], "digest")}
    for path in sorted(lost):
        cause = "The loader now returns nothing, so vLLM uses its default config instead."
        yield path, Problem("unreachable", "error", "vLLM no longer uses {}", cause)

    other_config = "vLLM chooses different configs from {}"
    chosen_from = {case.table for case, _, _ in pairs if case.question in ("resolve", "helion_choices")}
    for path in sorted(used - lost - chosen_from):
        if len({str(_field(lookup, "digest")) for lookup in lookups[path]}) > 1:
            cause = "The file is the same, but the loader returns something else for it."
            yield path, Problem("changed-choice", "warning", "vLLM reads different rows from {}", cause)
    defaults = defaultdict(list)
    for case, old, new in pairs:
        if case.question in ("lookup", "dtype_names") or not (example := _difference(case, old.result, new.result)):
            continue
        if case.table in used - lost:
            cause = f"The rows are the same, but the code that chooses among them changed. {IF_INTENDED}"
            yield str(case.table), Problem("changed-choice", "warning", other_config, cause, (), example)
        elif case.table is None and case.workload:
            defaults[case.workload.name("").LOADERS[0]].append(
                (case.workload.label, short_name(case.device.key), example)
            )
    for path, found in defaults.items():
        labels, devices = (listed(dict.fromkeys(column)) for column in list(zip(*found, strict=True))[:2])
        cause = f"This affects layers that have no table. {IF_INTENDED}"
        details = f"The changes are for {labels}, on {devices}. {found[0][2]}"
        yield path, Problem("changed-default", "warning", "The default config in {} changes", cause, (), details)


def _is_used(path: str, lookup: Any) -> bool:
    return path in (_field(lookup, "sought") or ()) and bool(_field(lookup, "digest"))


def _field(result: Any, key: str) -> Any:
    return result.get(key) if isinstance(result, dict) else None


def _difference(case: Case, old: Any, new: Any) -> str | None:
    """The first, in a sentence. Helion's answers are keyed by inputs, which a commit may add or remove."""
    if old == new:
        return None
    before, after = (
        {f"For {code(key, 100)}": config for key, config in result.items()}
        if isinstance(result, dict)
        else {f"At batch {batch}": config for batch, config in zip_longest(case.batches, result or ())}
        for result in (old, new)
    )
    changes = ((where, _first_change(config, after.get(where, config))) for where, config in before.items())
    return next((f"{where}, {change}." for where, change in changes if change), None)


def _first_change(old: Any, new: Any) -> str | None:
    """Of a config or a list of them. A key that only the head has is no change: kernels gain arguments."""
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        key = next((key for key in old if new.get(key) != old[key]), None)
        return key and f"{code(key, 40)} changes from {code(old[key], 40)} to {code(new.get(key, 'unset'), 40)}"
    if isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            return f"the number of Triton launches changes from {len(old)} to {len(new)}"
        return next(filter(None, map(_first_change, old, new)), None)
    return f"the config changes to {code(new, 80)}"


def _not_run(statements: Collection[Statement], answers: Iterable[Answer], kind: str) -> Iterator[NotChecked]:
    executed, places = {line for answer in answers for line in answer.executed}, defaultdict[str, dict[str, int]](dict)
    for each in statements:
        if not each.is_among(executed) and not (kind == "removed" and each.top_line):
            places[each.path].setdefault(each.function, each.line)
    for path, functions in places.items():
        where = listed(f"{code(name)} (line {line})" if name else f"line {line}" for name, line in functions.items())
        reason = f"kernelwatch did not run some {kind} code in {file_names([path])}: {where}."
        yield NotChecked(check="tables", reason=reason, subject=f"part of {file_names([path])}")


def _summary(pairs: Sequence[Pair]) -> Iterator[Report]:
    compared = [case for case, _, _ in pairs]
    if tables := {case.table for case in compared if case.table}:
        launched = {case.table for case in compared if case.table and case.question == "launches"}
        more = f", and what they launch for {len(launched)} of them" if launched else ""
        yield Report.noting("tables", f"Compared what both sides choose from {counted(len(tables), 'table')}{more}.")
