"""Serves the web app with gunicorn."""

from flask import Flask
from gunicorn.app.base import BaseApplication

from bot.web.app import create_app
from workers.jobs.connection import connect


def serve_web(bind: str, redis_url: str, secret: str) -> None:
    options = {"bind": bind, "workers": 2, "threads": 8, "graceful_timeout": 2, "control_socket_disable": True}

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name in options.keys() & self.cfg.settings.keys():  # older gunicorns have no control socket
                self.cfg.set(name, options[name])

        def load(self) -> Flask:
            return create_app(connect(redis_url), secret)

    Server().run()
