"""`profile=NAME`: a profile's settings as words of `/bench`, so that they meet the same allow-lists as typed ones."""

import re
from dataclasses import replace

from bot.commands.bench_syntax import Words
from bot.commands.bench_tasks import Allowed
from bot.commands.conversation import Conversation
from bot.commands.tune_syntax import Mistake
from config_tables.benches import ENGINE_SETTINGS, VARIABLE_NAME
from config_tables.profiles.launch import concurrency, environment
from config_tables.profiles.profile import Profile, is_profile
from workers.profiles.findings import problems_in
from workers.profiles.repository import Profiles
from workers.wording import code, listed

OPTIONS = {"model_path": "model", "tensor_parallel": "tp"} | {name: name for name in ENGINE_SETTINGS}


def profile_named(talk: Conversation, name: str) -> Profile:
    """The pull request's where that changes any, and else the target branch's, which may be newer."""
    commits = talk.review.plan.commits
    profiles = Profiles(
        talk.api.profiles(commits.head if any(map(is_profile, talk.api.paths() or ())) else commits.base)
    )
    try:
        profile = profiles.read(profiles.named(name))
    except ValueError as error:
        raise Mistake(str(error)) from None
    for problem in problems_in(profile, None):
        if problem.severity == "error":
            raise Mistake(f"{code(problem.place)}: {problem.cause}")
    assert isinstance(profile, Profile)
    return profile


def with_profile(typed: Words, profile: Profile, allowed: Allowed | None) -> tuple[Words, str]:
    """What was typed wins. The sentence names what the profile sets and no benchmark takes."""
    settings = {
        key: entry for key, entry in profile.values("vllm").items() if entry.value is not False or key in OPTIONS
    }
    options = {
        OPTIONS[key]: str(each.value).lower() if isinstance(each.value, bool) else each.shown
        for key, each in settings.items()
        if key in OPTIONS
    }
    options |= {"batch": str(concurrency(profile))} if "concurrency" in profile.root.children else {}
    options |= {name: value for name, value in typed.options.items() if name != "profile"}
    if allowed and "model" not in typed.options and options.get("model", "").startswith(("/", ".")):
        raise Mistake(
            f"The profile's model is the folder {code(options['model'], 80)}, which no runner has. Add `model=`."
        )
    variables = {
        name: value
        for name, value in environment(profile).items()
        if (name in allowed.variables if allowed else re.fullmatch(VARIABLE_NAME, name))
    }
    left_out = [
        *(key for key in settings if key not in OPTIONS),
        *(name for name in environment(profile) if name not in variables),
    ]
    remark = f"Of {code(profile.path)}, a benchmark does not take {listed((code(each, 60) for each in left_out), 20)}."
    return replace(typed, options=options, variables=variables | typed.variables), remark if left_out else ""
