import json
import runpy
import shutil
from pathlib import Path

import yaml

import config_tables

CONFIG = {"n_routed_experts": 64, "num_experts_per_tok": 6, "hidden_size": 2048, "moe_intermediate_size": 1024}
SCRIPT = Path(__file__).parents[2] / "scripts/renew_catalogue.py"


def test_a_new_model_is_added_and_one_that_contradicts_the_catalogue_is_not(tmp_path, monkeypatch):
    data = shutil.copytree(Path(config_tables.__file__).with_name("data"), tmp_path / "data")
    monkeypatch.setattr("bot.commands.model_lookup.hub_files", lambda _: {"config.json": json.dumps(CONFIG)})
    [problem] = runpy.run_path(str(SCRIPT))["renew"](data, ["org/Novel-9B-A1B-Instruct-FP8", "zai-org/GLM-4.6"])

    assert "not those of GLM-4.6" in problem
    added = yaml.safe_load((data / "models.yaml").read_text())[-1]
    assert (added["name"], added["experts"], added["width"]) == ("Novel-9B-A1B", 64, 1024)


def test_a_format_that_reads_no_table_is_recorded(tmp_path, monkeypatch):
    data = shutil.copytree(Path(config_tables.__file__).with_name("data"), tmp_path / "data")
    config = json.dumps(CONFIG | {"quantization_config": {"quant_method": "mxfp4"}})
    monkeypatch.setattr("bot.commands.model_lookup.hub_files", lambda _: {"config.json": config})
    assert not list(runpy.run_path(str(SCRIPT))["renew"](data, ["org/Novel-9B-A1B"]))
    assert yaml.safe_load((data / "models.yaml").read_text())[-1]["published_in"] == "mxfp4"
