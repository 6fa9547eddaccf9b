"""Finds the model that someone names: in the catalogue, on Hugging Face, or in a local `config.json`."""

import os
import re
from pathlib import Path

import requests

from config_tables.checkpoints import Checkpoint, checkpoint_named, parse_checkpoint
from config_tables.models import models_named_in
from workers.wording import code

HUB = "https://huggingface.co"
HUB_ID = re.compile(r"(?:https?://(?:huggingface|hf)\.co/)?(\w[\w.-]{0,95}/\w[\w.-]{0,95})/?", re.ASCII)
MAX_CONFIG_BYTES = 4 * 1024**2
TIMEOUT_S = 10


def find_checkpoint(name: str) -> Checkpoint:
    """Raises ValueError with the reason. It reads no local file, so anyone may choose the name."""
    if not (found := HUB_ID.fullmatch(name)):
        return checkpoint_named(name)
    try:
        data = _download_config(found[1])
    except requests.RequestException as error:
        if models_named_in(found[1]):
            return checkpoint_named(found[1])
        trouble = "cannot be reached" if error.response is None else f"answered {error.response.status_code}"
        raise ValueError(f"Hugging Face {trouble} for {code(found[1])}, and the catalogue lacks it.") from error
    return _parse(found[1], data)


def find_local_checkpoint(name: str) -> Checkpoint:
    file = Path(name, "config.json") if os.path.isdir(name) else Path(name)  # noqa: PTH112 - Path raises on a long name
    if not os.path.isfile(file):  # noqa: PTH113
        if name.endswith(".json") or file.name == "config.json":
            raise ValueError(f"There is no file {code(file)}.")
        return find_checkpoint(name)
    with file.open("rb") as content:
        return _parse(name, content.read(MAX_CONFIG_BYTES + 1))


def _download_config(model_id: str) -> bytes:
    url = f"{os.environ.get('HF_ENDPOINT', HUB).rstrip('/')}/{model_id}/resolve/main/config.json"
    headers = {"Authorization": f"Bearer {token}"} if (token := os.environ.get("HF_TOKEN")) else {}
    with requests.get(url, headers=headers, timeout=TIMEOUT_S, stream=True) as response:
        response.raise_for_status()
        data = b""
        for chunk in response.iter_content(1 << 16):
            if len(data := data + chunk) > MAX_CONFIG_BYTES:
                break
    return data


def _parse(name: str, data: bytes) -> Checkpoint:
    if len(data) > MAX_CONFIG_BYTES:
        raise ValueError(f"Its `config.json` is over the limit of {MAX_CONFIG_BYTES // 1024**2} MiB.")
    return parse_checkpoint(name, data)
