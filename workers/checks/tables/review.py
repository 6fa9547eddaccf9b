"""Reviews the tables that a change touches, and those whose loader it changes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from config_tables.families import FAMILIES, family_of, is_loader, is_named_like_table, name_of
from config_tables.families.base import TableName
from config_tables.families.moe import MoeName
from config_tables.families.problem import Problem
from config_tables.families.table import Table, TableError
from config_tables.hardware.gpus import Catalogue
from config_tables.models.moe import Model
from workers.checks.tables.content import content_problems
from workers.checks.tables.findings import report_of
from workers.checks.tables.loaders.dependencies import Dependencies, dependencies_of
from workers.checks.tables.loaders.down import down_problems
from workers.checks.tables.loaders.imports import import_problems
from workers.checks.tables.loaders.renaming import BLAMED_ON_CODE, blame_code
from workers.checks.tables.loaders.review import review_loaders
from workers.checks.tables.loaders.statements import changes_code
from workers.checks.tables.loading import loading_problems, never_loaded, sorted_by_device, unreadable, whereabouts
from workers.checks.tables.packaging import SETUP, has_unknown_family, packaging_problems, unpackaged
from workers.checks.tables.provenance import provenance_problems
from workers.checks.tables.serving import loadable, shape_problems
from workers.core.errors import CannotCheck
from workers.core.report import Checked, NotChecked, Report
from workers.core.task import Task
from workers.core.wording import code, counted, file_names
from workers.repo.profiles import gpus_for_review
from workers.repo.tables import read_tables
from workers.repo.tree import Change
from workers.runtime.context import RunContext
from workers.runtime.loader import Loader, loader_of
from workers.runtime.probing import is_probed
from workers.runtime.sandbox import Sandbox


class TablesTask(Task):
    work: str = "tables"
    models: tuple[Model, ...] = ()
    is_audit: bool = False


def concerns(path: str) -> bool:
    """Any Python may turn out to be executed by a loader."""
    is_code = path == SETUP or (path.endswith(".py") and is_probed(path))
    return is_code or bool(family_of(path)) or has_unknown_family(path) or _is_outside_package(path)


@dataclass
class _Inspection:
    tables: dict[str, Table] = field(default_factory=dict)
    problems: dict[str, list[Problem]] = field(default_factory=dict)
    """For each table that could be checked."""
    reasons: dict[str, str] = field(default_factory=dict)
    """For each that could not."""


def review(change: Change, task: TablesTask, context: RunContext) -> Report:
    changed = change.paths(concerns)
    executed = _executed_by_loaders(change, changed, context.sandbox)
    python = sorted({path for paths in executed.values() for path in paths})
    imports = report_of(import_problems(change, [*python, *({SETUP} & {*changed})]))
    if imports.count("error"):
        return Report.merged(
            [imports, Report.skipping("tables", "No table was checked, because vLLM cannot be imported.")]
        )
    touched = {path for path in changed if family_of(path) and path in change.head.paths}
    code_files = [path for path in python if changes_code(change, path)]
    families = [family for family, paths in executed.items() if any(path in code_files for path in paths)]
    paths = [path for path in change.head.paths if path in touched or family_of(path) in families]
    gpus, found, report = gpus_for_review(change), _Inspection(), Report()
    if paths:
        context.progress(f"Asking the loader about {counted(len(paths), 'table')}")
        found, report = _review_tables(change, paths, touched, task, context, gpus)
    if code_files:
        lost = [each for each in report.findings if each.rule in BLAMED_ON_CODE and touched.isdisjoint(each.paths)]
        blame_code(lost, change, code_files, gpus, context.sandbox)
    if names := file_names(path for path in python if path not in code_files):
        report.checked.append(Checked(check="tables", summary=f"Only comments and layout change in {names}."))
    loaders = _review_code(change, code_files, families, found, imports, context, gpus)
    if loaders.count("error"):  # it says more exactly what these would
        imports, report.not_checked = Report(), []
    dead = {
        path
        for path, own in found.problems.items()
        if any(each.rule == "unreachable" and each.is_error for each in own)
    }
    return Report.merged([imports, *_of_other_files(change, changed, dead), report, loaders])


def _executed_by_loaders(change: Change, changed: list[str], sandbox: Sandbox) -> Dependencies:
    """For each family, the changed files that take part in choosing its rows."""
    python = [path for path in changed if path.endswith(".py") and path != SETUP]
    # A new file runs only if another one changes to import it.
    has_others = any(path in change.base.paths and not is_loader(path) for path in python)
    needed = dependencies_of(change.base, sandbox) if has_others else {}
    return {
        each: [path for path in python if each.is_loader(path) or path in needed.get(each, ())] for each in FAMILIES
    }


def _review_tables(
    change: Change, paths: list[str], touched: set[str], task: TablesTask, context: RunContext, gpus: Catalogue
) -> tuple[_Inspection, Report]:
    with loader_of(change.head, context.sandbox, gpus) as loader:
        found = _inspect(loader, paths, () if task.is_audit else touched, context.sandbox)
        valid = {path for path, own in found.problems.items() if all(each.rule == "sparse-rows" for each in own)}
        reached = {path: name for path in sorted(touched & valid) if (name := name_of(path))}
        notes = [] if task.is_audit else list(loadable(reached, loader, task.models))
    problems = [
        *_new_problems(change, found.problems, touched, context, gpus),
        *((path, problem) for path, name in reached.items() for problem in shape_problems(name, task.models)),
        *provenance_problems(change.head, {path: table for path, table in found.tables.items() if path in touched}),
    ]
    report = Report(findings=[*notes, *report_of(problems).findings])
    # A link that the base already has is not worth a mention. A loader that stopped answering is.
    reasons = [reason for path, reason in found.reasons.items() if path in touched or path in found.tables]
    report.not_checked += [NotChecked(check="tables", reason=reason) for reason in dict.fromkeys(reasons)]
    if found.problems:
        summary = f"Parsed {counted(len(found.problems), 'table')} and checked that the commit's loader finds each one."
        report.checked.append(Checked(check="tables", summary=summary))
    return found, report


def _review_code(
    change: Change,
    changed: list[str],
    families: list[type[TableName]],
    found: _Inspection,
    imports: Report,
    context: RunContext,
    gpus: Catalogue,
) -> Report:
    tables = {
        path: table
        for path, table in found.tables.items()
        if family_of(path) in families
        if not any(each.is_error or each.rule == "unreachable" for each in found.problems.get(path, ()))
    }
    if not families:
        return Report()
    context.progress("Comparing the configs that both sides choose")
    try:
        bad_imports = [path for finding in imports.findings for path in finding.paths]
        return review_loaders(change, changed, families, tables, bad_imports, gpus, context.sandbox)
    except CannotCheck as reason:
        return Report.skipping("tables", f"The changes to {file_names(changed)} were not run. {reason}")


def _inspect(loader: Loader, paths: Iterable[str], touched: Collection[str], sandbox: Sandbox) -> _Inspection:
    found = _Inspection()
    for path, table in read_tables(loader.tree, sorted_by_device(paths)).items():
        if isinstance(table, Table):
            found.tables[path] = table
        try:
            problems = _problems_of(path, table, loader)
            if not problems and path in touched and isinstance(name := name_of(path), MoeName) and name.down:
                problems = down_problems(path, name, loader, sandbox)
            found.problems[path] = problems
        except CannotCheck as reason:
            found.reasons[path] = str(reason)
    return found


def _problems_of(path: str, table: Table | Exception, loader: Loader) -> list[Problem]:
    family, name = family_of(path), name_of(path)
    assert family
    if isinstance(table, TableError):
        return [unreadable(str(table), table.line)]
    if isinstance(table, Exception):
        raise table
    if name is None:
        return [never_loaded(f"The loader only asks for names of the form {code(family.FORM)}.")]
    gpu = loader.gpus.device_for(name.device)
    problems = [*loading_problems(path, name, table, loader), *content_problems(name, table, gpu)]
    is_unusable = any(problem.is_error for problem in problems)
    return [problem for problem in problems if not (is_unusable and problem.rule == "sparse-rows")]


def _new_problems(
    change: Change, problems: Mapping[str, list[Problem]], touched: set[str], context: RunContext, gpus: Catalogue
) -> Iterator[tuple[str, Problem]]:
    """Leaves out what the base already has, except for a note on the tables that the change touches."""
    before: dict[str, list[Problem]] = {}
    if paths := [path for path in problems if problems[path] and path in change.base.paths]:
        with loader_of(change.base, context.sandbox, gpus) as loader:
            before = _inspect(loader, paths, touched, context.sandbox).problems
    for path in sorted(problems):
        for problem in problems[path]:
            if not any(problem.is_no_worse_than(old) for old in before.get(path, ())):
                yield path, problem
            elif path in touched:
                cause = f"{problem.cause} The target branch already has this problem."
                yield path, replace(problem, severity="note", cause=cause)


def _of_other_files(change: Change, changed: list[str], dead: set[str]) -> Iterator[Report]:
    misplaced = [path for path in changed if _is_outside_package(path) and path not in change.base.paths]
    yield report_of((path, _misplaced(path)) for path in misplaced)
    if unknown := [path for path in changed if has_unknown_family(path) and path in change.head.paths]:
        yield Report.skipping("tables", f"kernelwatch does not know which loader reads {file_names(unknown)}.")
    if removed := [path for path in changed if family_of(path) and path not in change.head.paths]:
        cause = "vLLM will use its default config for these layers, unless another table replaces them."
        note = Problem("removed-table", "note", "This change removes {}", cause)
        yield report_of((path, note) for path in removed)
        yield Report.noting("tables", f"Noted {counted(len(removed), 'removed table')}.")
    yield report_of((path, problem) for path, problem in packaging_problems(change) if path not in dead)
    if SETUP in changed and unpackaged(change.head) is None:
        yield Report.skipping("tables", f"kernelwatch can read `package_data` in `{SETUP}` only as a plain dictionary.")
    elif SETUP in changed:
        yield Report.noting("tables", f"Checked which tables `{SETUP}` puts in a wheel.")


def _is_outside_package(path: str) -> bool:
    """Tests may keep tables of their own."""
    return is_named_like_table(path) and not path.startswith(("vllm/", "tests/"))


def _misplaced(path: str) -> Problem:
    family = family_of(f"vllm/{PurePosixPath(path).name}")
    folder = code(family.FOLDER) if family else "the folder that its loader reads"
    cause = f"It is outside the `vllm` package. Move it to {folder}."
    return Problem("unreachable", "warning", "vLLM will not load {}", cause, particulars=whereabouts(path))
