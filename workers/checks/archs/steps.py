"""Release steps that Buildkite would refuse or never start, or whose commands Bash cannot parse."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from workers.checks.archs.pipeline import builds_of, commands_of, place_of, script_of, steps_of
from workers.checks.archs.rules import Problem
from workers.core.errors import CannotCheck
from workers.core.wording import code
from workers.repo.cmake import DOCKERFILES, PIPELINE
from workers.repo.tree import Change, Tree
from workers.runtime.child import ChildStopped
from workers.runtime.sandbox import Access, Sandbox

STEP_TYPES = {"command", "commands", "plugins", "wait", "block", "input", "trigger", "group", "steps", "type"}
KEY_NAMES = ("key", "id", "identifier")
ATTRIBUTES = {
    *STEP_TYPES,
    *KEY_NAMES,
    *("agents", "allow_dependency_failure", "allow_failure", "artifact_paths", "branches", "concurrency", "depends_on"),
    *("concurrency_group", "env", "fields", "label", "matrix", "name", "notify", "parallelism", "priority", "prompt"),
    *("retry", "secrets", "skip", "soft_fail", "step", "timeout_in_minutes"),
}
"""Buildkite gains new ones, so only a name that is nearly one of these counts as a mistake."""
MAX_SCRIPTS, PARSE_S = 200, 10


def new_step_problems(change: Change, sandbox: Sandbox) -> list[Problem]:
    """Call it only for pipelines that `docker_builds` can read."""
    before, after = steps_of(change.base), steps_of(change.head)
    found = {*_problems(after, change.head), *_shell_problems(after, before, change.head, sandbox)}
    old = {*_problems(before, change.base), *(_shell_problems(before, after, change.base, sandbox) if found else ())}
    return [*found - old, *_lost_work(before, after, change.head)]


def _problems(steps: list[dict[str, Any]], tree: Tree) -> Iterator[Problem]:
    keys = Counter(key for step in steps if (key := _first(step, *KEY_NAMES)))
    yield from (_problem("repeated-key", key, tree) for key, count in keys.items() if count > 1)
    for step in steps:
        yield from (_problem("missing-step", name, tree) for name in _dependencies(step) if name not in keys)
        for name in map(str, step.keys() - ATTRIBUTES):
            if get_close_matches(name, ATTRIBUTES, cutoff=0.8):
                yield _problem("unknown-attribute", name, tree)
        if _is_empty(step):
            yield _problem("empty-step", _label(step), tree)
        if any(isinstance(command, dict | list) for command in commands_of(step)):
            yield _problem("invalid-command", _label(step), tree)


def _dependencies(step: dict[str, Any]) -> list[str]:
    needs = step.get("depends_on")
    return [
        str(each.get("step", each) if isinstance(each, dict) else each)
        for each in filter(None, needs if isinstance(needs, list) else [needs])
    ]


def _is_empty(step: dict[str, Any]) -> bool:
    if "group" in step:
        return not step.get("steps")
    return "wait" not in step and not any(map(step.get, STEP_TYPES))


def _lost_work(before: list[dict[str, Any]], after: list[dict[str, Any]], tree: Tree) -> Iterator[Problem]:
    """Another step may have the same CUDA version and archs, so comparing the builds alone does not show these."""
    for rule, has_it in {"lost-commands": script_of, "lost-build": _builds_cuda}.items():
        old, new = ({_label(step) for step in steps if has_it(step)} for steps in (before, after))
        yield from (_problem(rule, label, tree) for label in (old - new) & {*map(_label, after)})


def _builds_cuda(step: dict[str, Any]) -> bool:
    return any(build.dockerfile in DOCKERFILES for build in builds_of(step, {}))


def _shell_problems(
    steps: list[dict[str, Any]], others: list[dict[str, Any]], tree: Tree, sandbox: Sandbox
) -> Iterator[Problem]:
    """Of the scripts that the other side does not have."""
    known = {"", *map(script_of, others)}
    for step in [step for step in steps if script_of(step) not in known][:MAX_SCRIPTS]:
        if error := _syntax_error(script_of(step), sandbox):
            yield _problem("shell-syntax", _label(step), tree, code(error))


def _syntax_error(script: str, sandbox: Sandbox) -> str | None:
    uploaded = re.sub(r"[$\\]\$", "$", script).replace("\0", "")  # Buildkite's two ways to escape a dollar sign
    try:
        with sandbox.start(["bash", "-n", "-O", "extglob", "-c", "--", uploaded], Access()) as bash:
            _, errors = bash.finish(PARSE_S)
    except (ChildStopped, OSError) as error:
        raise CannotCheck(f"Bash could not read the commands of the release pipeline: {code(error)}.") from error
    return found[0] if (found := re.search("(syntax error|unexpected EOF).*", errors)) else None


def _label(step: dict[str, Any]) -> str:
    return _first(step, "label", "group", "block", *KEY_NAMES) or "steps"


def _first(step: dict[str, Any], *names: str) -> str:
    return str(next(filter(None, map(step.get, names)), ""))


def _problem(rule: str, name: str, tree: Tree, evidence: str = "") -> Problem:
    return Problem(rule, PIPELINE, None, "release pipeline", evidence, place_of(name, tree, PIPELINE), name)
