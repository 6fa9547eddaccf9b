"""A pull request's report page and its downloads. One that may not be seen looks like one that does not exist."""

from dataclasses import replace
from io import BytesIO
from pathlib import PurePosixPath

from flask import Blueprint, Response, render_template, request, send_file
from redis import Redis
from werkzeug.exceptions import NotFound

from bot.links import Links
from bot.reviews import Review, Reviews
from bot.standing import Standing
from bot.views.downloads import DOWNLOADS
from bot.views.page import report_page
from bot.web.layout import prefix
from workers.jobs.roster import Roster
from workers.jobs.store import JobStore
from workers.report import CHECKS, Check

PULL = "/report/<owner>/<name>/<int:number>"


def routes(redis: Redis, secret: str, public_url: str) -> Blueprint:
    blueprint, reviews, jobs, roster = Blueprint("reports", __name__), Reviews(redis), JobStore(redis), Roster(redis)

    def admitted(pull: str) -> tuple[Review, Links]:
        if review := reviews.get(pull):
            links = Links.of(review, public_url, secret)
            if links.admits(request.args.get("key", "")):
                return review, links
        raise NotFound

    @blueprint.get(PULL)
    @blueprint.get(f"{PULL}/<any{CHECKS}:check>")
    def page(owner: str, name: str, number: int, check: Check | None = None) -> str:
        review, links = admitted(f"{owner}/{name}#{number}")
        return render_template(
            "report.html",
            review=review,
            page=report_page(Standing.read(review, jobs, roster), check, links),
            links=replace(links, root=prefix()),
            has_moved_on=not links.head.startswith(request.args.get("commit", "")),
        )

    @blueprint.get(f"{PULL}/<any{tuple(DOWNLOADS)}:file>")
    def download(owner: str, name: str, number: int, file: str) -> Response:
        review, links = admitted(f"{owner}/{name}#{number}")
        text = DOWNLOADS[file](Standing.read(review, jobs, roster))
        return _attachment(text, f"{name}-{number}-{links.head[:7]}-{file}")

    @blueprint.get("/tuned/<job_id>.<any(json, patch):kind>")
    def tuned(job_id: str, kind: str) -> Response:
        for record in jobs.records([job_id]):
            admitted(record.job.owner)
            for tuning in record.report.tunings if record.report else ():
                text = tuning.text if kind == "json" else tuning.patch
                return _attachment(text, f"{PurePosixPath(tuning.path).stem}.{kind}")
        raise NotFound

    return blueprint


def _attachment(text: str, name: str) -> Response:
    name = "".join(filter(str.isprintable, name))
    return send_file(BytesIO(text.encode()), "text/plain", as_attachment=True, download_name=name)
