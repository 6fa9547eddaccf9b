"""Compiles the files whose text or flags a change alters, with real nvcc, and reads what comes out."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from config_tables.cuda import Images, Support
from config_tables.gpus import short_name
from workers.archs.configuration import Unit
from workers.archs.configuring import is_cmake_file, project_of
from workers.building.choosing import in_doubt, nearest_release
from workers.building.dependencies import ALLOWED, HEADERS, fetch_dependency
from workers.building.images import images_in
from workers.building.linking import undefined_symbols
from workers.building.loading import load_errors
from workers.building.toolchain import Nvcc, cuobjdump
from workers.building.workshop import Compiled, Workshop, gencodes_of, workshop_of
from workers.report import CannotCheck, Checked, Finding, Location, NotChecked, Report, Severity
from workers.source.pins import pinned_torch
from workers.source.probing import ProbeError
from workers.source.tree import Change, Tree
from workers.task import Build, Task, Workbench
from workers.wording import code, counted, file_names

MOST_FILES = 60
ERROR = re.compile(
    r"^(\S+?)[(:](\d+)\)?(?::\d+)?: (?:fatal )?error:? (.*)|^(?:nvcc|ptxas).*(?:fatal|error) *:.*", re.MULTILINE
)
Job = tuple[Unit, list[str]]


def concerns(path: str) -> bool:
    return is_cmake_file(path) or (path.startswith("csrc/") and not path.startswith(("csrc/cpu/", "csrc/rocm/")))


def review(change: Change, task: Task, bench: Workbench) -> Report:
    if (nvcc := bench.nvcc) is None:
        raise CannotCheck(f"This machine has no nvcc{f' for CUDA {task.cuda}' if task.cuda else ''}.")
    build = Build(archs=task.archs, cuda=nvcc.toolkit) if task.archs else nearest_release(change.head, nvcc.toolkit)
    bench.progress(f"Configuring both sides for {build.archs}, which runs their generators")
    (old_dependencies, _), (dependencies, lacking) = (
        _dependencies(tree, build, bench) for tree in (change.base, change.head)
    )
    with (
        workshop_of(change.base, build, nvcc, old_dependencies, bench.sandbox) as base,
        workshop_of(change.head, build, nvcc, dependencies, bench.sandbox) as head,
    ):
        return _Build(change, build, nvcc, bench, base, head).run(lacking)


def _dependencies(tree: Tree, build: Build, bench: Workbench) -> tuple[dict[str, Path], dict[str, str]]:
    """Those that could be fetched, and why the rest could not."""
    with project_of(tree, bench.sandbox) as project:
        pins = project.start(build).result().pins
    fetched, lacking = {}, {}
    for name in ALLOWED.keys() & pins.keys():
        try:
            fetched[name] = fetch_dependency(name, pins[name])
        except CannotCheck as reason:
            lacking[name] = str(reason)
    return fetched, lacking


class _Build:
    def __init__(
        self, change: Change, build: Build, nvcc: Nvcc, bench: Workbench, base: Workshop, head: Workshop
    ) -> None:
        self._change, self._build, self._nvcc, self._bench, self._base, self._head = (
            change,
            build,
            nvcc,
            bench,
            base,
            head,
        )
        self._report = Report()

    def run(self, lacking: Mapping[str, str]) -> Report:
        jobs = self._possible(list(in_doubt(self._base, self._head)), lacking)
        after = self._compile(self._head, jobs)
        # The base's versions show which failures and symbols are old. One target is enough for that.
        keys = {(unit.library, unit.path) for unit, _ in jobs} | (self._base.units.keys() - self._head.units.keys())
        before = self._for_symbols(
            self._base, [unit for key, unit in self._base.units.items() if key in keys][:MOST_FILES]
        )
        for failed in (each for each in after if not each.file):
            self._add(
                self._of_failure(failed, next((old for old in before if old.unit.path == failed.unit.path), None))
            )
        if all(each.file for each in after):
            self._add(*undefined_symbols(before, after, self._head, lambda units: self._for_symbols(self._head, units)))
        self._add(*self._of_images([(each, gencodes) for each, (_, gencodes) in zip(after, jobs, strict=True)]))
        what = (
            file_names(each.unit.path for each in after) if after else "nothing, since no file's text or flags change,"
        )
        tools = f"nvcc {self._nvcc.toolkit} and torch {version('torch')}"
        self._checked(f"Compiled {what} with {tools}, for {code(self._build.archs)}.")
        return Report.merged([self._report])

    def _possible(self, jobs: list[Job], lacking: Mapping[str, str]) -> list[Job]:
        for name, reason in lacking.items():
            needy = [
                unit
                for unit, _ in jobs
                if any(header.startswith(HEADERS[name]) for header in self._head.includes.outside(unit.path))
            ]
            self._skip(needy, f"That takes {name}. {reason}")
            jobs = [job for job in jobs if job[0] not in needy]
        edited = set(self._change.paths(concerns))
        jobs.sort(key=lambda job: job[0].path not in edited)
        self._skip([unit for unit, _ in jobs[MOST_FILES:]], f"A build compiles at most {MOST_FILES} files.")
        return jobs[:MOST_FILES]

    def _compile(self, workshop: Workshop, jobs: Sequence[Job]) -> list[Compiled]:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            started, done = [pool.submit(workshop.compile, *job) for job in jobs], list[Compiled]()
            for (unit, _), future in zip(jobs, started, strict=True):
                self._bench.progress(f"Compiling {unit.path}", len(done) / len(jobs))
                done.append(future.result())
        return done

    def _for_symbols(self, workshop: Workshop, units: Sequence[Unit]) -> list[Compiled]:
        return self._compile(workshop, [(unit, gencodes_of(unit)[:1]) for unit in units])

    def _of_failure(self, failed: Compiled, old: Compiled | None) -> Finding | NotChecked:
        found, name = ERROR.search(failed.log), file_names([failed.unit.path])
        complaint = code((found[3] or found[0]) if found else failed.log.strip()[-200:])
        if not found or (old and not old.file):
            also = ", on the base either" if old and not old.file else ""
            return NotChecked(check="build", reason=f"{name} does not compile here{also}: {complaint}.")
        path = os.path.normpath(found[1] or "")
        place = (
            Location(path=path, line=int(found[2]))
            if path in self._change.head.paths
            else Location(path=failed.unit.path)
        )
        # With no older version that compiles here, the cause may be this machine's torch.
        is_certain = old is not None or version("torch").partition("+")[0] == pinned_torch(self._change.head)
        severity: Severity = "error" if is_certain else "warning"
        doubt = "" if is_certain else " This machine's torch is not the one that the commit pins."
        detail = f"{code(f'{place.path}:{place.line}')}: {complaint}.{doubt}"
        return Finding(
            check="build",
            rule="compile-error",
            severity=severity,
            headline=f"{name} does not compile",
            detail=detail,
            paths=[failed.unit.path],
            locations=[place],
        )

    def _of_images(self, compiled: Sequence[tuple[Compiled, list[str]]]) -> Iterator[Finding | NotChecked]:
        objects = {
            each.file: (each.unit.path, gencodes) for each, gencodes in compiled if each.file and each.unit.is_gpu_code
        }
        if not objects:
            return
        toolkit, card = self._nvcc.toolkit, self._bench.card
        held = dict(zip(objects, images_in(list(objects), cuobjdump(self._nvcc), self._bench.sandbox), strict=True))
        for file, (path, gencodes) in objects.items():
            if held[file] != (predicted := Images.from_flags(" ".join(gencodes), toolkit)):
                yield _note_on(
                    path,
                    "other-images",
                    "warning",
                    "holds other images than predicted",
                    f"{code(predicted)} predicted, {code(held[file])} found.",
                )
        self._checked(f"Held the images of {counted(len(objects), 'object')} against the prediction.")
        if card and card.device.sm:
            gpu = short_name(card.device.key)
            try:
                errors = load_errors(list(objects), card, self._bench.sandbox)
            except ProbeError as error:
                yield NotChecked(check="build", reason=f"No image was loaded on {gpu}: {code(error)}.")
                return
            for file, error_name in zip(objects, errors, strict=True):
                if error_name and held[file].support(card.device.sm, toolkit) is Support.NATIVE:
                    yield _note_on(
                        objects[file][0],
                        "does-not-load",
                        "error",
                        f"does not load on {gpu}",
                        f"CUDA says {code(error_name)}.",
                    )
            self._checked(f"On {gpu}, {errors.count(None)} of {counted(len(errors), 'object')} loaded.")

    def _add(self, *entries: Finding | NotChecked) -> None:
        self._report.findings += [entry for entry in entries if isinstance(entry, Finding)]
        self._report.not_checked += [entry for entry in entries if isinstance(entry, NotChecked)]

    def _skip(self, units: Sequence[Unit], reason: str) -> None:
        if units:
            self._add(NotChecked(check="build", reason=f"Left out {file_names(unit.path for unit in units)}. {reason}"))

    def _checked(self, summary: str) -> None:
        self._report.checked.append(Checked(check="build", summary=summary))


def _note_on(path: str, rule: str, severity: Severity, what: str, detail: str) -> Finding:
    headline, place = f"{file_names([path])} {what}", Location(path=path)
    return Finding(
        check="build", rule=rule, severity=severity, headline=headline, detail=detail, paths=[path], locations=[place]
    )
