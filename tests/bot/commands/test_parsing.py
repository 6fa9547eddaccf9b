import json

import pytest
from flask import Flask, abort

from bot.commands.detection import Typed, commands_in
from bot.commands.model_lookup import find_checkpoint, find_local_checkpoint
from bot.commands.parser import UsageError
from bot.commands.registry import COMMANDS
from bot.commands.values import devices_called, sizes
from bot.service.processes import free_port
from bot.web.server import serving
from config_tables.hardware.gpus import all_gpus, device_key, gpu_word

CONFIG = {"num_experts": 64, "num_experts_per_tok": 6, "hidden_size": 2048, "moe_intermediate_size": 1024}


def options_in(text):
    return COMMANDS["tune"].parse(text).options


@pytest.mark.parametrize(
    "body",
    [
        "/tune b300 tp=8",
        "/TUNE B300 TP = 8",
        "/tune b300 --tp 8",
        "/tune b300 —tp 8.",
        "/tune b300 tp8 thanks!",
        "/tune 8xB300",
        "/tune b300, tp: 8 please",
        "/tune --tensor-parallel-size=8 --gpu b300",
        "/tune\u00a0b300 ｔｐ＝８",  # noqa: RUF001
        "/kernelwatch tune b300 `tp=8`",
        "Thanks!\r\n\r\n  /tune b300 tp=8\r\nThat should do.",
        "> /tune h100\n\n/tune b300 tp=8",
    ],
)
def test_as_people_type_it(body):
    [typed] = commands_in(body, COMMANDS)
    options = options_in(typed.rest)
    assert (typed.name, options.pop("gpu").lower(), sizes(options.pop("tp")), options) == ("tune", "b300", (8,), {})


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("rtx 4090 tp=2, 4 fp8 GLM-4.6", {"gpu": "rtx 4090", "tp": "2,4", "dtype": "fp8", "model": "GLM-4.6"}),
        ("--tp 8 --ep h100 pcie", {"gpu": "h100 pcie", "tp": "8", "ep": "true"}),
        ("h200 ep=8,batch=1,2 model=Org/Tp-Model", {"gpu": "h200", "ep": "8", "batch": "1,2", "model": "Org/Tp-Model"}),
        ("fp8,8xH100", {"gpu": "H100", "tp": "8", "dtype": "fp8"}),
        ("h200 table=E=8,N=64,dtype=fp8_w8a8", {"gpu": "h200", "table": "E=8,N=64,dtype=fp8_w8a8"}),
    ],
)
def test_options(text, options):
    assert options_in(text) == options


@pytest.mark.parametrize("text", ["b300 tp=2 tp=4", "b300 " * 200])
def test_what_cannot_be_meant_is_refused(text):
    with pytest.raises(UsageError):
        options_in(text)


def test_paths_and_prose_are_no_commands():
    assert not list(commands_in("/tmp/tune.json\n/tuned/abc\nplease /tune it\n<!--\n/cancel\n-->", COMMANDS))
    assert list(commands_in("/kernelwatch\n/kernelwatch what", COMMANDS)) == [Typed("help")] * 2


def test_every_gpu_can_be_named():
    for key in (device_key(name) for gpu in all_gpus() for name in gpu.devices):
        assert key in devices_called(gpu_word(key))
    assert devices_called("H100-PCIe") == ["NVIDIA_H100_PCIe"]
    assert devices_called("x9", ["NVIDIA_X9"]) == ["NVIDIA_X9"]


def test_a_hugging_face_id_gives_its_config_and_else_the_catalogue(monkeypatch):
    hub, port = Flask("hub"), free_port()
    files = {
        "new/config.json": CONFIG,
        "new/hf_quant_config.json": {"quantization": {"quant_algo": "FP8"}},
        "mistral/params.json": {"dim": 64, "hidden_dim": 32, "moe": {"num_experts": 8, "num_experts_per_tok": 2}},
    }
    hub.get("/<org>/<name>/resolve/main/<file>")(lambda org, name, file: files.get(f"{name}/{file}") or abort(404))
    hub.get("/org/gated/resolve/main/<file>", endpoint="gated")(lambda file: abort(401))
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
    with serving(hub, port):
        assert (find_checkpoint("org/new").model.experts, find_checkpoint("org/new").precision) == (64, "fp8")
        assert find_checkpoint("org/mistral").model.experts == 8
        assert find_checkpoint("zai-org/GLM-4.6-FP8").precision == "fp8"
        with pytest.raises(ValueError, match="answered 404 for `org/missing`, and"):
            find_checkpoint("org/missing")
        with pytest.raises(ValueError, match="gated model needs `HF_TOKEN`"):
            find_checkpoint("org/gated")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_command_line_reads_a_local_config(tmp_path, encoding):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG), encoding)
    assert find_local_checkpoint(str(tmp_path)).model.width == 1024
    with pytest.raises(ValueError, match="does not know"):
        find_checkpoint(str(tmp_path / "config.json"))


def test_the_file_of_a_format_stands_for_its_folder(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    (file := tmp_path / "hf_quant_config.json").write_text(json.dumps({"quantization": {"quant_algo": "FP8"}}))
    found = find_local_checkpoint(str(file))
    assert (found.model.experts, found.precision) == (64, "fp8")


def test_a_folder_of_the_hubs_cache_points_to_its_snapshots(tmp_path):
    (tmp_path / "snapshots").mkdir()
    with pytest.raises(ValueError, match="one of the folders in `snapshots`"):
        find_local_checkpoint(str(tmp_path))
