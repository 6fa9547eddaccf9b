"""The routes. A webhook is only checked and stored: GitHub allows ten seconds, and does not try again."""

from http import HTTPStatus
from io import BytesIO
from pathlib import PurePosixPath

from flask import Flask, Response, request, send_file
from redis import Redis, RedisError

from bot.github.events import is_signed, parse_event
from bot.inbox import Delivery, Inbox
from workers.jobs.store import JobStore

MAX_BODY_BYTES = 25 * 1024**2  # GitHub sends nothing larger


def create_app(redis: Redis, secret: str) -> Flask:
    app, inbox, jobs = Flask(__name__), Inbox(redis), JobStore(redis)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES

    @app.post("/webhook")
    def webhook() -> Response:
        body, signature = request.get_data(), request.headers.get("X-Hub-Signature-256", "")
        if not is_signed(secret, body, signature):
            return _answer(HTTPStatus.UNAUTHORIZED, "The signature does not match the webhook secret.")
        name, delivery_id = request.headers.get("X-GitHub-Event"), request.headers.get("X-GitHub-Delivery")
        if not name or not delivery_id:
            return _answer(HTTPStatus.BAD_REQUEST, "X-GitHub-Event or X-GitHub-Delivery is missing.")
        try:
            event = parse_event(name, body)
        except ValueError:
            return _answer(HTTPStatus.BAD_REQUEST, "The body is not the JSON that GitHub sends for this event.")
        if event is None:
            return _answer(HTTPStatus.OK, "Ignored.")
        inbox.store(Delivery(id=delivery_id, event=name, body=body.decode(), signature=signature))
        return _answer(HTTPStatus.ACCEPTED, "Stored.")

    @app.get("/tuned/<job_id>.<any(json, patch):kind>")
    def download(job_id: str, kind: str) -> Response:
        tunings = [each for record in jobs.records([job_id]) if record.report for each in record.report.tunings]
        if not tunings:
            return _answer(HTTPStatus.NOT_FOUND, "No tuned table has this address.")
        text, name = tunings[0].text if kind == "json" else tunings[0].patch, PurePosixPath(tunings[0].path).stem
        return send_file(BytesIO(text.encode()), "text/plain", as_attachment=True, download_name=f"{name}.{kind}")

    @app.get("/healthz")
    def health() -> Response:
        return _answer(HTTPStatus.OK, "Alive.")

    @app.errorhandler(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    def too_large(_: Exception) -> Response:
        return _answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is over {MAX_BODY_BYTES // 1024**2} MiB.")

    @app.errorhandler(RedisError)
    def unavailable(_: Exception) -> Response:
        return _answer(HTTPStatus.SERVICE_UNAVAILABLE, "Redis cannot be reached. Deliver this again.")

    return app


def _answer(status: HTTPStatus, text: str) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")
