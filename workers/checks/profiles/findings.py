"""Finds every problem in a profile, and turns problems into a report's findings."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from config_tables.profiles.hardware import KEYS, read_hardware
from config_tables.profiles.launch import launch_problems
from config_tables.profiles.problems import Problem, is_count, unknown_key, wrong_value
from config_tables.profiles.profile import Profile
from config_tables.profiles.tuning import all_schemas, missing_limits, tuning_problems
from workers.checks.profiles.options import Options, option_problems
from workers.core.report import Checked, Finding, Location, NotChecked
from workers.core.wording import code, file_names, listed, tree_name

MAX_PROBLEMS = 50
SECTIONS = ("hardware", "vllm", "env", "tuning")
TOP_KEYS = ("extends", "concurrency", *SECTIONS)


def problems_in(profile: Profile, options: Options | None = None) -> list[Problem]:
    if profile.error:
        return [Problem("invalid", str(profile.error), profile.error.place)]
    gpu, hardware = read_hardware(profile)
    launch = launch_problems(profile, gpu, options.flags if options else ())
    problems = chain(_top_level_problems(profile), hardware, launch, tuning_problems(profile, gpu.device(gpu.name)))
    found = sorted(islice(problems, MAX_PROBLEMS), key=lambda problem: problem.place)
    if more := next(problems, None):
        found.append(Problem("invalid", f"Checking stopped here, at the limit of {MAX_PROBLEMS} problems.", more.place))
    if options and not any(problem.severity == "error" for problem in found):
        in_tree = list(islice(option_problems(profile, options), MAX_PROBLEMS))
        return [*(each for each in found if all(each.place != other.place for other in in_tree)), *in_tree]
    return found


def _top_level_problems(profile: Profile) -> Iterator[Problem]:
    for key, entry in profile.root.children.items():
        if home := "hardware" if key in KEYS else "tuning" if key in all_schemas() else None:
            yield Problem("unknown-key", f"`{key}` belongs under `{home}`.", entry.place)
        elif key not in TOP_KEYS:
            yield unknown_key(key, entry, "key", TOP_KEYS)
        elif entry.value is None:
            continue
        elif key in SECTIONS and not isinstance(entry.value, dict):
            yield wrong_value(key, entry, "a section of `key: value` lines")
        elif key == "concurrency" and not is_count(entry):
            yield wrong_value(key, entry, "a whole number above 0")


def finding_of(problem: Problem, also_in: Sequence[str] = ()) -> Finding:
    """`also_in` are the profiles that inherit the problem."""
    place = problem.place
    return Finding(
        check="profiles",
        rule=problem.rule,
        severity=problem.severity,
        headline=code(place),
        detail=problem.cause + (f" This affects {file_names(also_in)}." if also_in else ""),
        paths=[place.path, *also_in],
        locations=[Location(path=place.path, line=place.line)],
        identity=problem.identity or problem.cause,
    )


def checked(profiles: str, options: Options | None) -> Checked:
    server = f", the server options of {tree_name(options.tree.label)}" if options else ""
    return Checked(
        check="profiles", summary=f"Checked {profiles} against CCCL's parameters{server} and the hardware's limits."
    )


def unchecked_limits(profile: Profile) -> Iterator[NotChecked]:
    gpu, _ = read_hardware(profile)
    if missing := listed(map(code, missing_limits(profile, gpu.device(gpu.name)))):
        reason = f"The tuning in {file_names([profile.path])} was not fully checked. Add {missing} to its `hardware`."
        yield NotChecked(check="profiles", reason=reason)
