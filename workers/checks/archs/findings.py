"""Groups problems by cause, and writes one finding for each group."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from config_tables.hardware.builds import Build
from config_tables.hardware.gpus import typical_names
from workers.checks.archs.annotations import Annotator
from workers.checks.archs.failures import build_names
from workers.checks.archs.rules import Problem
from workers.core.report import Finding, Severity
from workers.core.wording import code, counted, file_names, listed
from workers.repo.cmake import PIPELINE

NO_IMAGE = 'Calls will fail with "no kernel image is available" or a missing op.'


@dataclass(frozen=True)
class Rule:
    severity: Severity
    headline: str
    """`{s}` is the ending of a verb whose subject is the GPUs."""
    advice: str = ""
    reported_as: str | None = None
    identity: str = ""
    """An earlier headline, under which accepted warnings are stored."""


# The most serious comes first. Where two rules apply to one file and GPU, only the first is reported.
RULES = {
    "missing-dockerfile": Rule(
        "error", "The release pipeline builds {names}, which does not exist", "Correct the path."
    ),
    "missing-stage": Rule(
        "error", "The release pipeline builds the stage {names}, which its Dockerfile lacks", "Correct `--target`."
    ),
    "no-arch-left": Rule(
        "error", "The build has no usable kernel", "CMake supports none of these archs with this CUDA version."
    ),
    "displaced-gpu": Rule(
        "error",
        "{gpus} get{s} none of vLLM's general kernels",
        "No model will run there. Write the build's archs without the `a` suffix.",
        reported_as="no-general-kernels",
    ),
    "not-emitted": Rule(
        "error",
        "{gpus} get{s} no code for {files}",
        f"The kernel and the build both list this arch, but their intersection drops it. {NO_IMAGE}",
    ),
    "unknown-target": Rule(
        "error", "nvcc will refuse to build {files} for {gpus}", "Use this target only where nvcc accepts it."
    ),
    "missing-image": Rule("error", "The wheel has no code for {gpus} in {files}", NO_IMAGE),
    "other-images": Rule("warning", "The wheel has unexpected archs in {files}", "Check the arch list of its build."),
    "missing-source": Rule(
        "warning", "CMake lists {files}, which the tree lacks", "The build will fail unless it generates the file."
    ),
    "malformed-arch": Rule(
        "warning",
        "An arch list in {files} has an invalid entry",
        "The entry matches no GPU. Write the list like `9.0a;10.0a`.",
        identity="An arch list in {files} holds something that is no arch",
    ),
    "dropped-gpu": Rule("warning", "A release build drops {gpus}", "These users will have to build vLLM from source."),
    "unlisted-gpu": Rule(
        "warning",
        "A release's arch list no longer includes {gpus}",
        "vLLM's own kernels still run there, but other packages that are built with this list may not.",
    ),
    "unknown-arch": Rule(
        "warning",
        "A release's arch list has {names}, which its CUDA version lacks",
        "vLLM's CMake ignores it, but nvcc will refuse to build other packages with this list.",
    ),
    "unsupported-gpu": Rule(
        "warning",
        "CMake silently drops {gpus}",
        "Add the target to `HIP_SUPPORTED_ARCHS`.",
        identity="CMake drops {gpus} without a word",
    ),
    "no-general-kernels": Rule(
        "warning",
        "{gpus} get{s} none of vLLM's general kernels",
        "No model will run there. Check the build's arch list against `CUDA_SUPPORTED_ARCHS`.",
    ),
    "left-build": Rule(
        "warning", "No build has {files} any more", "Check the arch list and the source list, or delete unused files."
    ),
    "lost-gpu": Rule(
        "warning", "{gpus} lose{s} {files}", f"{NO_IMAGE} Restore the arch, unless this code never runs on that GPU."
    ),
    "unbuilt-callee": Rule(
        "warning",
        "A build for {gpus} needs {files}, and leaves it out",
        "Importing vLLM will fail with an undefined symbol. Guard the use with a macro that is set only with the file.",
    ),
    "undeclared-op": Rule(
        "warning",
        "A build for {gpus} binds {names} without a declaration",
        "{files} will not compile. Declare the function under the same macro as its binding.",
    ),
    "undefined-op": Rule(
        "warning",
        "A build for {gpus} binds {names} without a definition",
        "Importing vLLM will fail with an undefined symbol. Bind the function only where it is defined.",
    ),
    "no-gencode": Rule(
        "warning",
        "No `-gencode` reaches {files}",
        "nvcc will build only for its oldest GPU. Other GPUs will need a driver that is as new as the CUDA toolkit.",
    ),
    "ptx-only": Rule(
        "warning",
        "{gpus} keep{s} only PTX for {files}",
        "The driver must compile the PTX at start-up. That fails if the driver is older than the CUDA toolkit.",
    ),
    "suffix-stripped": Rule(
        "warning",
        "{gpus} get{s} {files} without the `a` or `f` suffix",
        "Instructions that need the suffix will fail to compile, or will be left out.",
    ),
    "b300-left-out": Rule(
        "warning", "B300 cannot load {files}", f"{NO_IMAGE} `10.0a` runs only on B200. Use `10.0f` to cover both."
    ),
    "stops-short": Rule(
        "warning", "{gpus} get{s} no code for the new {files}", f"{NO_IMAGE} Add those archs, or add `+PTX`."
    ),
    "lost-arch": Rule(
        "warning",
        "CMake no longer compiles {files} for {names}",
        "GPUs will use code that was built for an older arch. It may be slower, or lack newer instructions.",
    ),
    "lost-source": Rule(
        "warning", "Some builds no longer compile {files}", "Those builds will lack its functions and ops."
    ),
    "lost-definition": Rule(
        "warning", "CMake no longer defines {names}", "Code that depends on it will be left out, or will change."
    ),
    "new-definition": Rule(
        "warning",
        "CMake now defines {names} in more builds",
        "These builds gain no file. Check the condition around it.",
    ),
    "lost-flag": Rule(
        "warning",
        "CMake no longer passes {names} when it compiles {files}",
        "The code may fail to compile, or behave differently.",
    ),
    "lost-target": Rule("warning", "CMake no longer has the target {names}", "`setup.py` still asks for it."),
    "missing-target": Rule(
        "warning", "CMake uses the target {names}, which does not exist", "CMake will stop. Correct the name."
    ),
    "lost-step": Rule(
        "warning", "CMake drops a build step: {names}", "The build may fail, or the wheel may lack files."
    ),
    "missing-step": Rule("warning", "A release step depends on {names}, which does not exist", "Correct the key."),
    "empty-step": Rule("warning", "The release step {names} has no command", "Buildkite will refuse the pipeline."),
    "invalid-command": Rule(
        "warning", "The release step {names} has a command that is not text", "Check its quotes and indentation."
    ),
    "lost-commands": Rule("warning", "The release step {names} no longer has commands", "Check its `commands` key."),
    "lost-build": Rule(
        "warning", "The release step {names} no longer builds vLLM's Dockerfile", "Check its `docker build` command."
    ),
    "repeated-key": Rule("warning", "Two release steps have the key {names}", "Buildkite will refuse the pipeline."),
    "unknown-attribute": Rule("warning", "A release step has the unknown attribute {names}", "Check the spelling."),
    "shell-syntax": Rule(
        "warning", "Bash cannot parse the commands of the release step {names}", "Check their quotes and brackets."
    ),
    "unknown-option": Rule("warning", "The release pipeline passes {names} to `docker build`", "Check the spelling."),
    "unused-build-arg": Rule(
        "warning", "The release pipeline passes {names}, which its Dockerfile ignores", "Correct or remove it."
    ),
    "outgrown-gpu": Rule("note", "A release build moves to a CUDA version that does not support {gpus}"),
    "gained-gpu": Rule("note", "{gpus} gain{s} {files}"),
    "made-native": Rule("note", "{gpus} get{s} native code for {files} instead of PTX", reported_as="gained-gpu"),
}
ONE_FINDING_FOR_ALL_GPUS = ("dropped-gpu", "outgrown-gpu", "left-build")


def findings_of(problems: Iterable[Problem], annotator: Annotator | None = None) -> list[Finding]:
    by_file: dict[tuple[str, str, str], list[Problem]] = defaultdict(list)
    first_rule: dict[object, str] = {}
    for problem in sorted(problems, key=lambda problem: list(RULES).index(problem.rule)):
        is_gain = RULES[problem.rule].severity == "note"
        if first_rule.setdefault((problem.path, problem.target, problem.name, is_gain), problem.rule) == problem.rule:
            by_file[problem.rule, problem.path, problem.name].append(problem)
    # The same rule on the same GPUs is one cause, in however many files and builds.
    causes: dict[object, list[Problem]] = defaultdict(list)
    for (rule, *_), group in by_file.items():
        causes[rule, rule in ONE_FINDING_FOR_ALL_GPUS or frozenset(problem.target for problem in group)] += group
    return [_finding(group, annotator) for group in causes.values()]


def release_changes(pairs: Sequence[tuple[Build | None, Build | None]]) -> Iterator[Finding]:
    """The release builds that go, come, or move to another CUDA version."""

    def finding(severity: Severity, headline: str, detail: str) -> Finding:
        return Finding(
            check="archs", rule="release-build", severity=severity, headline=headline, detail=detail, paths=[PIPELINE]
        )

    if gone := [f"the {old.name}" for old, new in pairs if old and not new]:
        yield finding("warning", f"Releases no longer include {listed(gone)}", "Its users will need another build.")
    if moved := [f"the {old.name} to CUDA {new.cuda}" for old, new in pairs if old and new and old.name != new.name]:
        detail = "Users may need another driver and another build of torch."
        yield finding("warning", f"Releases move {listed(dict.fromkeys(moved))}", detail)
    for added in (new for old, new in pairs if new and not old):
        yield finding("note", f"The {added.name} is new", f"Its archs are {code(added.archs)}.")


def _finding(group: Sequence[Problem], annotator: Annotator | None) -> Finding:
    first, rule = group[0], RULES[group[0].rule]
    paths, targets = sorted({each.path for each in group}), {each.target for each in group if each.target}
    gpus, evidence = typical_names(targets), first.evidence
    files = file_names(paths) if len(paths) <= 3 else counted(len(paths), "source file")
    names = listed(map(code, sorted({problem.name for problem in group})), 4)
    words = {"names": names, "gpus": listed(gpus, 8), "files": files, "s": "" if gpus[1:] else "s"}
    if evidence and len({problem.evidence for problem in group}) > 1:
        evidence = f"for example, {file_names([first.path])}: {evidence}" if paths[1:] else f"for example, {evidence}"
    affected = build_names(problem.build for problem in group) + (f" ({evidence})" if evidence else "")
    location = first.location or (annotator and annotator.nearest_edit(first.path))
    return Finding(
        check="archs",
        rule=rule.reported_as or first.rule,
        severity=rule.severity,
        headline=rule.headline.format(**words),
        detail=f"This affects {affected}. {rule.advice.format(**words)}".strip(),
        paths=paths,
        sms=sorted(target for target in targets if isinstance(target, int)),
        locations=[location] if location else [],
        identity=rule.identity.format(**words),
    )
