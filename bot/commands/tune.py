"""`/tune`: asks for tables to be tuned on one kind of GPU."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from bot.arguments import batch_sizes, devices_called, gpu_word, precision, sizes
from bot.commands.conversation import Conversation, Refusal
from bot.commands.tune_syntax import Mistake, command_for, nearest, options_in
from bot.model_lookup import find_checkpoint
from bot.reviews import TuneRequest
from bot.tunes import states_of
from bot.views.document import Block, Code
from config_tables.checkpoints import SPELLINGS
from config_tables.families import name_as_typed, name_of
from config_tables.families.base import CannotRun, TableName, Workload
from config_tables.gpus import Catalogue, built_in, short_name
from config_tables.models import all_models, models_named_in
from config_tables.wishes import Unclear, Wish, workloads_for
from workers.profiles.repository import gpus_of
from workers.task import Task
from workers.wording import code, counted

T = TypeVar("T")
USAGE = "/tune GPU [tp=N[,N…]] [ep=N] [model=NAME] [dtype=D] [table=NAME] [batch=N[,N…]]"
MOST_TABLES, MOST_READINGS = 8, 8


def run(talk: Conversation, text: str) -> list[Block]:
    """The answer is left to `views.replies`, since it changes as the jobs do."""
    talk.require_leave_to_run()
    try:
        tasks = _tasks(talk, options_in(text))
    except Mistake as mistake:
        if mistake.right and mistake.wrong in text:
            meant = " ".join(f"/tune {text}".replace(mistake.wrong, mistake.right, 1).split())
            raise Refusal(f"{mistake} Did you mean {code(meant)}?") from None
        raise Refusal(str(mistake), [Code(USAGE)]) from None

    if not (tasks := _not_yet_asked(talk, tasks)):
        raise Refusal("That is being tuned already.")
    request_id = f"{talk.comment_id}.{sum(request.comment_id == talk.comment_id for request in talk.review.tunes)}"
    items, most = [f"{request_id}.{number}" for number in range(len(tasks))], talk.policy.tunes_per_day
    if not talk.quotas.take("tunes", talk.author, items, most):
        raise Refusal(f"That would pass your quota of {counted(most, 'tuned table')} in 24 hours.")
    talk.review.tunes.append(
        TuneRequest(
            id=request_id, author=talk.author, comment_id=talk.comment_id, commits=talk.review.plan.commits, tasks=tasks
        )
    )
    return []


def _not_yet_asked(talk: Conversation, tasks: list[Task]) -> list[Task]:
    under_way = []
    for state in states_of(talk.review, talk.jobs):
        if state.request.author and not state.is_finished:
            over = [record.job.task for record in state.records if not record.is_open]
            under_way += [
                (task.device, task.workloads, task.batch_sizes) for task in state.request.tasks if task not in over
            ]
    return [task for task in tasks if (task.device, task.workloads, task.batch_sizes) not in under_way]


def _tasks(talk: Conversation, typed: dict[str, str]) -> list[Task]:
    tables = list(filter(None, map(name_of, talk.api.paths() or ())))
    named = models_named_in(talk.api.read().text)
    gpus = _catalogue(talk, typed, tables)
    device = _device(typed, tables, talk.roster.devices(), gpus)
    wish = Wish(
        checkpoint=_read(typed, "model", find_checkpoint, [model.name for model in all_models()]),
        tp=_read(typed, "tp", sizes) or (),
        ep=_read(typed, "ep", sizes) or (),
        precision=_read(typed, "dtype", precision, SPELLINGS),
        table=_read(typed, "table", lambda text: name_as_typed(text, device)),
    )
    try:
        workloads = workloads_for(wish, [name for name in tables if name.device == device] or tables, named)
    except Unclear as unclear:
        commands = [command_for(reading, device, typed) for reading in unclear.readings[:MOST_READINGS]]
        raise Refusal(str(unclear), [Code("\n".join(commands) or USAGE)]) from None
    except CannotRun as reason:
        raise Refusal(str(reason)) from None
    _refuse_too_many(workloads, device)
    if (card := gpus.device_for(device)).sm and not card.has_fp8 and any(each.needs_fp8 for each in workloads):
        raise Refusal(f"{short_name(device)} has no fp8 arithmetic. Add `dtype=bf16`, or name another GPU.")
    batches = _read(typed, "batch", lambda text: batch_sizes(sizes(text), workloads)) or ()
    models = (wish.checkpoint.model,) if wish.checkpoint else tuple(named)
    return [
        Task(work="tune", device=device, workloads=(each,), models=models, batch_sizes=batches) for each in workloads
    ]


def _catalogue(talk: Conversation, typed: dict[str, str], tables: Sequence[TableName]) -> Catalogue:
    """With the target branch's profiles, where the built-in GPUs may not do. A pull request's have no say."""
    meant = devices_called(typed["gpu"]) if "gpu" in typed else [name.device for name in tables]
    if meant and all(map(built_in().reporting, meant)):
        return built_in()
    return gpus_of(talk.api.profiles(talk.review.plan.commits.base))


def _device(typed: dict[str, str], tables: Sequence[TableName], online: Collection[str], gpus: Catalogue) -> str:
    """Of the cards that go by the name, the one in the pull request's tables, else one that is online."""
    in_tables = list(dict.fromkeys(name.device for name in tables))
    if "gpu" not in typed:
        if len(in_tables) != 1:
            rest = "".join(f" {name}={value}" for name, value in typed.items())
            commands = [f"/tune {gpu_word(device)}{rest}" for device in (in_tables or list(online))[:MOST_READINGS]]
            raise Refusal("Which GPU?", [Code("\n".join(commands) or USAGE)])
        candidates = in_tables
    elif not (candidates := devices_called(typed["gpu"], online, gpus)):
        if sum(bool(devices_called(word, online, gpus)) for word in typed["gpu"].split()) > 1:
            raise Refusal("Give one command for each GPU, each on a line of its own.")
        known = [*(gpu_word(gpu.name) for gpu in gpus.gpus if gpu.devices), *map(gpu_word, online)]
        raise Mistake(
            f"{code(typed['gpu'], 40)} is no GPU that kernelwatch knows.", typed["gpu"], nearest(typed["gpu"], known)
        )
    device = min(candidates, key=lambda device: (device not in in_tables, device not in online))
    if gpus.device_for(device).platform != "cuda":
        raise Refusal(f"Only NVIDIA's GPUs can tune, and {short_name(device)} is none.")
    return device


def _read(typed: dict[str, str], name: str, read: Callable[[str], T], known: Collection[str] = ()) -> T | None:
    try:
        return read(typed[name]) if name in typed else None
    except ValueError as error:
        guess = (typed[name], nearest(typed[name], known)) if known and "/" not in typed[name] else ()
        raise Mistake(f"`{name}`: {error}", *guess) from None


def _refuse_too_many(workloads: Sequence[Workload], device: str) -> None:
    if len(workloads) > MOST_TABLES:
        raise Refusal(
            f"That is {len(workloads)} tables, and a command tunes at most {MOST_TABLES}. Choose with `tp=`, or with "
            f"{code(f'/tune {gpu_word(device)} table=FILE_NAME')}."
        )
