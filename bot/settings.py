"""Settings, from the environment. Each part asks for only what it needs."""

from pathlib import Path
from typing import Self

from platformdirs import user_data_path
from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

PREFIX = "KERNELWATCH_"
GITHUB_API = "https://api.github.com"


class SetupError(Exception):
    """Something that the person at the terminal must put right."""


class _Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True)

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            problems = [
                f"{name if name.isupper() else PREFIX + name.upper()}: "
                + ("not set" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, "))
                for problem in error.errors()
                for name in map(str, problem["loc"][:1])
            ]
            raise SetupError("\n".join([*problems, "docs/running.md describes each setting."])) from None


class Storage(_Settings):
    redis_url: str | None = Field(None, validation_alias="REDIS_URL", pattern=r"^rediss?://")
    data: Path = user_data_path("kernelwatch")

    @property
    def shared_redis(self) -> str:
        if self.redis_url is None:
            raise SetupError(
                "REDIS_URL: not set. The parts meet in one Redis; only `kernelwatch serve` starts its own."
            )
        return self.redis_url


class Webhook(_Settings):
    webhook_secret: SecretStr


class App(Webhook):
    app_id: int
    private_key_file: FilePath
    github_api: str = GITHUB_API

    @field_validator("private_key_file")
    @classmethod
    def _holds_a_key(cls, file: Path) -> Path:
        if b"PRIVATE KEY-----" not in file.read_bytes():
            raise ValueError("that file holds no PEM private key")
        return file
