"""Finds the checkpoint that someone names: in the catalogue, on Hugging Face, or in a local folder."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import requests

from config_tables.models.checkpoints import Checkpoint, checkpoint_named, parse_checkpoint
from config_tables.models.configs import CONFIG, MISTRAL_CONFIG, MODELOPT_CONFIG, main_file
from workers.core.wording import code, printable

HUB = "https://huggingface.co"
HUB_ID = re.compile(r"(?:https?://(?:huggingface|hf)\.co/)?(\w[\w.-]{0,95}/\w[\w.-]{0,95})/?", re.ASCII)
BY_NAME = "So its name was looked up in the catalogue, which holds only sizes."
MAX_CONFIG_BYTES = 4 * 1024**2
TIMEOUT_S = 10
NEEDS_TOKEN = requests.codes.unauthorized, requests.codes.forbidden
Files = dict[str, bytes]


class NotOnTheHub(ValueError):
    pass


def find_checkpoint(name: str) -> Checkpoint:
    """Raises ValueError with the reason. It reads no local file, so anyone may choose the name."""
    try:
        files = hub_files(name)
    except NotOnTheHub as trouble:
        with suppress(ValueError):
            return checkpoint_named(name, f"{trouble} {BY_NAME}")
        raise ValueError(f"{str(trouble).removesuffix('.')}, and the catalogue lacks it.") from None
    return parse_checkpoint(HUB_ID.sub(r"\1", name), files) if files else checkpoint_named(name)


def find_local_checkpoint(name: str) -> Checkpoint:
    if files := local_files(name):
        return parse_checkpoint(printable(name).replace("`", "'"), files)
    if not name.startswith(("/", ".", "~")):
        return find_checkpoint(name)
    missing = f"There is no folder {code(name)}."
    with suppress(ValueError):
        return checkpoint_named(name, f"{missing} {BY_NAME}")
    raise ValueError(missing)


def config_of(name: str, *, may_be_local: bool = False) -> bytes | None:
    """None where the name is no file, no folder and no id on Hugging Face."""
    files = (may_be_local and local_files(name)) or hub_files(name)
    return files[main_file(files)] if files else None


def local_files(name: str) -> Files:
    """Empty where the name is no path."""
    path = Path(name)
    if path.name == MODELOPT_CONFIG:  # it holds no sizes
        return local_files(str(path.parent))
    if os.path.isdir(name):  # noqa: PTH112 - Path raises on a long name
        if not (files := _files(lambda file: _read(path / file))):
            hint = " Give one of the folders in `snapshots`." if (path / "snapshots").is_dir() else ""
            raise ValueError(f"There is no file {code(path / CONFIG)}.{hint}")
        return files
    if (data := _read(path)) is None:
        if name.endswith(".json"):
            raise ValueError(f"There is no file {code(path)}.")
        return {}
    # A side file belongs to a config only where both have the names that vLLM reads.
    side = _read(path.with_name(MODELOPT_CONFIG)) if path.name == CONFIG else None
    return {MISTRAL_CONFIG if path.name == MISTRAL_CONFIG else CONFIG: data} | ({MODELOPT_CONFIG: side} if side else {})


def hub_files(name: str) -> Files:
    """Empty where the name is no id."""
    if not (found := HUB_ID.fullmatch(name)):
        return {}
    trouble, hint = "answered 404", ""
    try:
        if files := _files(partial(_download, found[1])):
            return files
    except requests.RequestException as error:
        trouble = "cannot be reached" if error.response is None else f"answered {error.response.status_code}"
        if error.response is not None and error.response.status_code in NEEDS_TOKEN:
            hint = " (a private or gated model needs `HF_TOKEN`)"
    raise NotOnTheHub(f"Hugging Face {trouble} for {code(found[1])}{hint}.")


def _files(read: Callable[[str], bytes | None]) -> Files:
    for name in (CONFIG, MISTRAL_CONFIG):
        if (data := read(name)) is not None:
            return {name: data} | ({MODELOPT_CONFIG: side} if (side := read(MODELOPT_CONFIG)) else {})
    return {}


def _read(file: Path) -> bytes | None:
    if not os.path.isfile(file):  # noqa: PTH113
        return None
    with file.open("rb") as content:
        return _within_limit(file.name, content.read(MAX_CONFIG_BYTES + 1))


def _download(model_id: str, file: str) -> bytes | None:
    url = f"{os.environ.get('HF_ENDPOINT', HUB).rstrip('/')}/{model_id}/resolve/main/{file}"
    headers = {"Authorization": f"Bearer {token}"} if (token := os.environ.get("HF_TOKEN")) else {}
    with requests.get(url, headers=headers, timeout=TIMEOUT_S, stream=True) as response:
        if response.status_code == requests.codes.not_found:
            return None
        response.raise_for_status()
        data = b""
        for chunk in response.iter_content(1 << 16):
            if len(data := data + chunk) > MAX_CONFIG_BYTES:
                break
    return _within_limit(file, data)


def _within_limit(file: str, data: bytes) -> bytes:
    if len(data) > MAX_CONFIG_BYTES:
        raise ValueError(f"Its {code(file)} is over the limit of {MAX_CONFIG_BYTES // 1024**2} MiB.")
    return data
