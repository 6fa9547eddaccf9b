"""The chart, rendered; and what a kubelet would make of a container's environment."""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.support import needs

ROOT = Path(__file__).parents[2]
LEAST = {
    "publicUrl": "https://kernelwatch.example.org",
    "repositories": ["vllm-project/vllm", "acme/*"],
    "github": {"appId": 12345678, "privateKey": "key", "webhookSecret": "secret"},
    "images": {"web": "registry.example.org/web:1", "runner": "registry.example.org/runner:1"},
}
POOLS = [
    {"name": "h200", "nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-H200"}},
    {"name": "b300", "gpus": 8, "replicas": 0, "jobs": 1, "tolerations": [{"key": "b300", "operator": "Exists"}]},
]
POOLS[1]["resources"] = {"requests": {"memory": "64Gi"}}
OWN_SECRETS = {
    "github": {"appId": "1", "existingSecret": "app"},
    "redis": {"externalSecret": "store"},
    "workers": {"gitTokenSecret": "reader", "envSecret": "more"},
}


def program(name):
    needs(name, None if shutil.which(name) else "it is not on the PATH; conda-forge has it")
    return shutil.which(name)


def helm(*words, **values):
    command = [program("helm"), *words, ROOT / "helm", "--values", "-"]
    return subprocess.run(command, input=json.dumps(LEAST | values), capture_output=True, text=True, timeout=120)


def render(release="kernelwatch", **values):
    done = helm("template", release, **values)
    assert not done.returncode, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return {(each["kind"], each["metadata"]["name"].removeprefix("kernelwatch-")): each for each in objects}


def pods(objects):
    return {name: each["spec"]["template"] for (_, name), each in objects.items() if "template" in each.get("spec", ())}


def container(objects, name):
    [only] = pods(objects)[name]["spec"]["containers"]
    return only


def environment(objects, name):
    variables = {}
    for entry in container(objects, name)["env"]:
        if "value" in entry:
            variables[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], entry["value"])
        else:
            wanted = entry["valueFrom"]["secretKeyRef"]
            secret = objects["Secret", wanted["name"].removeprefix("kernelwatch-")]
            variables[entry["name"]] = base64.b64decode(secret["data"][wanted["key"]]).decode()
    return variables
