"""The web app: its routes put together, and what they answer when something is wrong."""

from http import HTTPStatus
from urllib.parse import urlsplit

from flask import Flask, Response, request
from redis import Redis, RedisError

from bot.web import layout, monitoring, overview, reports, webhook

NOT_FOUND = (
    "There is no such page. Old reports are deleted, and those of a private repository open only by the whole link "
    "that the pull request shows."
)


def create_app(redis: Redis, secret: str, public_url: str = "") -> Flask:
    app = layout.new_app(prefix=urlsplit(public_url).path)
    app.config["MAX_CONTENT_LENGTH"] = webhook.MAX_BODY_BYTES
    app.register_blueprint(webhook.routes(redis, secret))
    app.register_blueprint(overview.routes(redis, secret))
    app.register_blueprint(reports.routes(redis, secret, public_url))
    app.register_blueprint(monitoring.routes(redis))

    @app.errorhandler(HTTPStatus.NOT_FOUND)
    def not_found(_: Exception) -> Response:
        return _trouble(HTTPStatus.NOT_FOUND, NOT_FOUND)

    @app.errorhandler(RedisError)
    def unavailable(_: Exception) -> Response:
        return _trouble(HTTPStatus.SERVICE_UNAVAILABLE, "Redis cannot be reached, or takes no writes. Try again.")

    return app


def _trouble(status: HTTPStatus, text: str) -> Response:
    return (layout.notice if "text/html" in request.accept_mimetypes.values() else layout.plain)(status, text)
