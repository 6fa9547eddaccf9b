"""Reviews the tables that a change touches, or strands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from config_tables.families import family_of, moe, name_of
from config_tables.families.base import CannotRun, TableName, Workload
from config_tables.gpus import device_for, short_name
from config_tables.models import Shard
from workers.report import CannotCheck, Checked, Finding, Location, NotChecked, Report
from workers.source.tree import Change
from workers.tables.backends import describe_backends, preferred_backends
from workers.tables.faults import Fault, faults_of
from workers.tables.loader import Loader, LoaderFailed, loader_of
from workers.task import Task, Workbench
from workers.wording import counted, file_names, listed

LOADER_FILES = (f"{moe.PACKAGE}/fused_moe.py", f"{moe.PACKAGE}/config.py", "vllm/utils/platform_utils.py")


def is_table(path: str) -> bool:
    return family_of(path) is not None


def concerns(path: str) -> bool:
    return is_table(path) or path in LOADER_FILES or _is_other_table(path)


def review(change: Change, task: Task, bench: Workbench) -> Report:
    changed = change.paths(concerns)
    report = Report()
    if others := [path for path in changed if _is_other_table(path)]:
        reason = f"No known loader reads {file_names(others)}."
        report.not_checked.append(NotChecked(check="tables", reason=reason))

    touched = [path for path in changed if is_table(path)]
    loader_changed = any(path in LOADER_FILES for path in changed)
    subjects = [path for path in change.head.paths if path in touched or (loader_changed and is_table(path))]
    if removed := [path for path in touched if path not in change.head.paths]:
        detail = "Unless another table takes the name, vLLM goes back to its default heuristic there."
        report.findings.append(_note("removed-table", f"{_tables(removed)} removed", detail, removed))
        report.checked.append(Checked(check="tables", summary=f"Noted {counted(len(removed), 'removed table')}."))
    if not subjects:
        return report

    bench.progress(f"Asking the loader about {counted(len(subjects), 'table')}")
    with loader_of(change.head, bench.sandbox) as loader:
        faults, reasons = _inspect(loader, subjects)
        sound = [path for path in touched if faults.get(path) == []]
        report.findings += _loadable(sound, loader, task)
    report.not_checked += [
        NotChecked(check="tables", reason=reason)
        for reason in dict.fromkeys(reason for path, reason in reasons.items() if path in touched or not faults)
    ]
    if faults:
        summary = f"Parsed {counted(len(faults), 'table')} and asked the pull request's own loader for each by name."
        report.checked.append(Checked(check="tables", summary=summary))
        report.findings += _findings(_brought_by(change, faults, touched, bench))
    return report


def _is_other_table(path: str) -> bool:
    in_a_table_folder = path.startswith("vllm/") and "/configs/" in path and "transformers_utils" not in path
    return in_a_table_folder and path.endswith(".json") and not is_table(path)


def _inspect(loader: Loader, paths: Sequence[str]) -> tuple[dict[str, list[Fault]], dict[str, str]]:
    """The faults of each table that could be checked, and the reason for each that could not."""
    faults, reasons = {}, {}
    # The loader starts afresh for each device.
    for path in sorted(paths, key=lambda path: path.partition("device_name")[2]):
        try:
            faults[path] = faults_of(path, loader)
        except LoaderFailed:  # and would for the rest too
            raise
        except CannotCheck as reason:
            reasons[path] = str(reason)
    return dict(sorted(faults.items())), reasons


def _brought_by(
    change: Change, faults: dict[str, list[Fault]], touched: list[str], bench: Workbench
) -> Iterator[tuple[str, Fault]]:
    """Leaves out what the base already has, but for a note on the tables that the change touches."""
    before: dict[str, list[Fault]] = {}
    if suspects := [path for path in faults if faults[path] and path in change.base.paths]:
        with loader_of(change.base, bench.sandbox) as loader:
            before, _ = _inspect(loader, suspects)
    for path, found in faults.items():
        for fault in found:
            if not any(fault.is_no_worse_than(old) for old in before.get(path, ())):
                yield path, fault
            elif path in touched:
                yield path, replace(fault, severity="note", cause=f"{fault.cause} That was so before this change.")


def _findings(faults: Iterator[tuple[str, Fault]]) -> Iterator[Finding]:
    by_cause: dict[Fault, dict[str, Fault]] = defaultdict(dict)
    for path, fault in faults:
        by_cause[fault][path] = fault
    for cause, files in by_cause.items():
        path, first = next(iter(files.items()))
        where = f"See line {listed(first.lines)}." if first.lines else ""
        example = f"The first is {file_names([path])}." if len(files) > 1 else ""
        yield Finding(
            check="tables",
            rule=cause.rule,
            severity=cause.severity,
            headline=cause.headline.format(_tables(list(files))),
            detail=" ".join(filter(None, [cause.cause, example, first.particulars, where])),
            paths=list(files),
            locations=[Location(path=path, line=line) for path, fault in files.items() for line in fault.lines or [1]],
        )


def _loadable(paths: list[str], loader: Loader, task: Task) -> Iterator[Finding]:
    """One note for each GPU: whom its sound tables serve, and whether another backend comes first."""
    by_device: dict[str, dict[str, TableName]] = defaultdict(dict)
    for path in paths:
        if name := name_of(path):
            by_device[name.device][path] = name
    for device, names in by_device.items():
        workloads: list[Workload] = []
        for name in names.values():
            with suppress(CannotRun):
                workloads += name.workloads(task.models)
        shards = [workload.shard for workload in workloads if isinstance(workload, moe.MoeWorkload)]
        sentences = [f"Shaped for {_served(shards)}."] if shards else []
        orders = {workload.label: preferred_backends(loader, device_for(device), workload) for workload in workloads}
        sentences += [f"With {kind}: {describe_backends(ahead)}" for kind, ahead in orders.items() if ahead]
        if None in orders.values():
            sentences.append(describe_backends(None))
        headline = f"{short_name(device)} will load {counted(len(names), 'new or changed table')}"
        yield _note("loadable", headline, " ".join(sentences), list(names))


def _served(shards: Iterable[Shard]) -> str:
    splits = defaultdict(list)
    for shard in dict.fromkeys(shards):
        splits[shard.model.name].append(shard.split)
    return listed(f"{model} at {listed(ways)}" for model, ways in splits.items())


def _tables(paths: list[str]) -> str:
    return file_names(paths) if len(paths) == 1 else counted(len(paths), "table")


def _note(rule: str, headline: str, detail: str, paths: list[str]) -> Finding:
    return Finding(check="tables", rule=rule, severity="note", headline=headline, detail=detail, paths=paths)
