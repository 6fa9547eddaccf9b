"""`/bench`: asks for the present commit to be measured against the target branch on one kind of GPU."""

from collections.abc import Collection

from bot.arguments import devices_called, gpu_word
from bot.commands.bench_profile import profile_named, with_profile
from bot.commands.bench_syntax import USAGE, Words, split, words_in
from bot.commands.bench_tasks import Allowed, task_for
from bot.commands.conversation import Conversation, Refusal
from bot.commands.tune_syntax import Mistake, nearest
from bot.reviews import BenchRequest
from bot.views.document import Block, Code, Paragraph
from config_tables.benches import EVALS, MODELS, VARIABLES
from config_tables.gpus import Catalogue, built_in, short_name
from config_tables.profiles.hardware import gpu_of
from workers.jobs.records import queue_for
from workers.profiles.repository import gpus_of
from workers.task import Task
from workers.wording import code, counted, gpus

MOST_AT_A_COMMIT = 8
WAITS = {"kernels": "a few minutes", "layers": "minutes", "serving": "half an hour or more"}


def run(talk: Conversation, text: str) -> list[Block]:
    talk.require_leave_to_run()
    (task, remark), review = _task(talk, text), talk.review
    talk.require_trust("A benchmark")
    head = review.plan.commits.head
    earlier = [request for request in review.benches if request.head == head]
    if any(request.repeats(task) and talk.is_under_way(request) for request in earlier):
        raise Refusal("That is being measured already.")
    if len(others := [request for request in earlier if not request.repeats(task)]) >= MOST_AT_A_COMMIT:
        raise Refusal(f"A commit gets at most {MOST_AT_A_COMMIT} different benchmarks.")
    most = talk.policy.benches_per_day
    if not talk.quotas.take("benches", talk.author, [f"{talk.comment_id} {task.device} {task.words}"], most):
        raise Refusal(f"That would pass your quota of {counted(most, 'benchmark')} in 24 hours.")
    review.benches = [*others, BenchRequest(head=head, task=task, author=talk.author)]

    cards = gpus(task.gpu or "", task.gpu_count)
    if queue_for(task.gpu, gpu_count=task.gpu_count) in talk.roster.queues():
        installing = "" if task.work == "kernels" else ", and longer where vLLM must first be installed or built"
        outlook = f"Once it starts it takes {WAITS[task.work]}{installing}."
    else:
        outlook = f"No {cards} runner is online; the job waits a day for one."
    measuring = Paragraph(
        f"{code(task.words)} at {code(head[:7])}. {outlook} A push ends it.", lead=f"Measuring on {cards}:"
    )
    return [measuring, Paragraph(remark)] if remark else [measuring]


def _task(talk: Conversation, text: str) -> tuple[Task, str]:
    policy = talk.policy
    allowed = Allowed(
        models=[*MODELS, *sorted(policy.bench_models)],
        variables=[*VARIABLES, *sorted(policy.bench_variables)],
        evals=[*EVALS, *sorted(policy.bench_evals)],
    )
    try:
        words, remark = words_in(split(text)), ""
        if "profile" in words.options:
            profile = profile_named(talk, words.options["profile"])
            words, remark = with_profile(words, profile, allowed)
            words.gpu = words.gpu or (gpu.name if (gpu := gpu_of(profile)) else "")
        is_built_in = not words.gpu or devices_called(words.gpu)
        catalogue = built_in() if is_built_in else gpus_of(talk.api.profiles(talk.review.plan.commits.base))
        device = _device(words, talk.roster.devices(), catalogue)
        return task_for(words, allowed).model_copy(update={"device": device, "asked_in": talk.comment_id}), remark
    except Mistake as mistake:
        if mistake.right and mistake.wrong in text:
            meant = " ".join(f"/bench {text.replace(mistake.wrong, mistake.right, 1)}".split())
            raise Refusal(f"{mistake} Did you mean {code(meant)}?") from None
        raise Refusal(str(mistake), [Code(USAGE)]) from None


def _device(words: Words, online: Collection[str], catalogue: Catalogue) -> str:
    if not (candidates := devices_called(words.gpu, online, catalogue) if words.gpu else list(online)) and words.gpu:
        known = [*(gpu_word(gpu.name) for gpu in catalogue.gpus if gpu.devices), *map(gpu_word, online)]
        raise Mistake(f"{code(words.gpu, 40)} is no GPU that kernelwatch knows.", words.gpu, nearest(words.gpu, known))
    if not words.gpu and len(candidates) != 1:
        raise Refusal("Which GPU?", [Code("\n".join(f"/bench {gpu_word(each)} {words}" for each in online) or USAGE)])
    device = min(candidates, key=lambda device: device not in online)
    if catalogue.device_for(device).platform != "cuda":
        raise Refusal(f"Only NVIDIA's GPUs can be measured, and {short_name(device)} is none.")
    return device
