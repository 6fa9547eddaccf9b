"""`/cancel [GPU]`: stops one's own runs. A maintainer stops anyone's."""

from bot.arguments import devices_called
from bot.commands.conversation import Conversation, Refusal
from bot.reviews import BenchRequest, BuildRequest, TuneRequest
from bot.tunes import states_of
from bot.views.document import Block, Paragraph
from workers.wording import code, counted, listed


def run(talk: Conversation, text: str) -> list[Block]:
    devices = devices_called(text.strip(" .!"), talk.roster.devices())
    if text.strip(" .!") and not devices and text.lower().strip(" .!") not in ("all", "please"):
        raise Refusal(f"{code(text, 40)} is no GPU. Say `/cancel`, or `/cancel h200` for one kind of card.")
    tunes = [state for state in states_of(talk.review, talk.jobs) if not state.is_finished]
    tunes = [state for state in tunes if not devices or state.request.tasks[0].device in devices]
    is_building = any(
        record.is_open and record.job.task.work == "build" for record in talk.jobs.records(talk.review.plan.jobs)
    )
    builds = [talk.review.build] if talk.review.build and is_building and not devices else []
    benches = [request for request in talk.review.benches if talk.is_under_way(request)]
    benches = [request for request in benches if not devices or request.task.device in devices]
    if not (tunes or builds or benches):
        raise Refusal(f"Nothing that was asked for is running or waiting {'on that GPU' if devices else 'here'}.")

    def may_cancel(request: TuneRequest | BenchRequest | BuildRequest) -> bool:
        return request.author == talk.author or talk.is_maintainer

    tunes, builds = [state for state in tunes if may_cancel(state.request)], list(filter(may_cancel, builds))
    benches = list(filter(may_cancel, benches))
    if not (tunes or builds or benches):
        raise Refusal("Only the person who asked, or someone with write access, may cancel a run.")
    for state in tunes:
        state.request.is_cancelled = True
    for build in builds:
        build.is_cancelled = True
    for bench in benches:
        bench.is_cancelled = True
    tables = [f"the tuning of {counted(sum(state.tables_left for state in tunes), 'table')}"] if tunes else []
    others = ["the build"] * len(builds) + [counted(len(benches), "benchmark")] * bool(benches)
    return [Paragraph(f"Cancelled {listed(tables + others)}.")]
