"""Has the commit build a deployment's model in the sandbox, and reads its layers."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from config_tables.hardware.fakes import fake_like
from config_tables.hardware.gpus import Device
from config_tables.models.configs import CONFIG, MISTRAL_CONFIG
from config_tables.specs.deployment import Deployment
from workers.core.errors import CannotCheck
from workers.core.memo import Memo
from workers.core.wording import code, listed, tree_name
from workers.repo.tree import Tree
from workers.runtime.bytecode import keeping_bytecode, with_bytecode
from workers.runtime.context import RunContext
from workers.runtime.install.packages import packages_for
from workers.runtime.probing import Probe, ProbeError, probe_digest
from workers.runtime.sandbox import GIB, Access
from workers.runtime.testing import ENVIRONMENT
from workers.runtime.tritons import own_triton, package_folders
from workers.tuning.planning.layers import Built, Experts
from workers.tuning.planning.needs import Needs

REGISTRY = "vllm/model_executor/models/registry.py"
TIMEOUT_S, MAX_ERRORS = 900, 3


class Builder:
    """`tree` must be trusted, since the packages that it names are installed."""

    def __init__(
        self, tree: Tree, device: Device, context: RunContext, running: ExitStack, meanwhile: Callable[[], None]
    ) -> None:
        """`meanwhile` starts other work, if vLLM has to be imported."""
        self._meanwhile = meanwhile
        self._tree, self._device, self._context, self._running = tree, device, context, running

    def needs(self, deployment: Deployment) -> Needs:
        """Raises CannotCheck where the commit cannot build the model at all."""
        built, needs = self._built(deployment), Needs()
        for layer in built.layers:
            needs.has_experts |= isinstance(layer, Experts)
            if isinstance(layer, Experts) and not layer.reads_table:
                needs.remarks.append("On this GPU, vLLM reads no table for experts in this format.")
            else:
                needs.tables.append(layer.need(deployment, self._device.key))
        by_split = self._broken_by_split(deployment, built)
        others = {name: error for name, error in built.failures.items() if name not in by_split}
        if others and not (built.layers or by_split):
            raise CannotCheck(f"vLLM could not build this model: {_quoted(next(iter(others.values())))}.")
        for names, error in _by_error(by_split):
            needs.bad_splits.append(
                f"vLLM builds {names} on one GPU, but not at {deployment.split}. Use fewer GPUs. It reports {error}."
            )
        for names, error in _by_error(others):
            needs.gaps.append(f"vLLM could not build {names} here, so tables may be missing: {error}.")
        return needs

    def _broken_by_split(self, deployment: Deployment, built: Built) -> dict[str, str]:
        """The other failures are those of the fake GPU."""
        with suppress(CannotCheck):
            if built.failures and deployment.gpus > 1:
                whole = self._built(Deployment(checkpoint=deployment.checkpoint))
                return {name: error for name, error in built.failures.items() if name not in whole.failures}
        return {}

    def _built(self, deployment: Deployment) -> Built:
        checkpoint = deployment.checkpoint
        if not (files := dict(checkpoint.files)) or (checkpoint.why_by_name and not checkpoint.precision):
            raise CannotCheck(checkpoint.why_by_name)
        self._require_architecture(files)
        request = {"files": files, "gpus": deployment.gpus, "expert_parallel": deployment.expert_parallel}
        if stored := self._memo.get([key := json.dumps(request)]):
            built = Built.model_validate_json(stored[key])
        else:
            probe = self._probe
            self._context.progress(f"Building {deployment} without weights", None)
            try:
                built = probe.ask("layers", Built, TIMEOUT_S, **request)
            except ProbeError as error:
                built = Built(error=str(error), is_repeatable=False)
            if built.is_repeatable:
                self._memo.put({key: built.model_dump_json()})
        if built.error:
            raise CannotCheck(f"vLLM could not build this model: {_quoted(built.error)}.")
        return built

    def _require_architecture(self, files: dict[str, str]) -> None:
        """Looking at the registry's text takes no time, and importing it takes half a minute."""
        registry, config = self._tree.text(REGISTRY) or "", json.loads(files.get(CONFIG, "{}"))
        if not (config.get("architectures") or config.get("model_type") or MISTRAL_CONFIG in files):
            raise CannotCheck("The config names no `architectures`, so vLLM cannot build this model.")
        names = names if isinstance(names := config.get("architectures"), list) else []
        if not registry or (names and not any(f'"{name}"' in registry for name in names)):
            raise CannotCheck(f"vLLM at {tree_name(self._tree.label)} does not know this model's architecture.")

    @cached_property
    def _memo(self) -> Memo:
        files = [(path, self._tree.digest(path)) for path in sorted(self._tree.paths) if _is_code(path)]
        return Memo(probe_digest(), own_triton().version, self._device, hashlib.sha256(repr(files).encode()).digest())

    @cached_property
    def _probe(self) -> Probe:
        try:
            gpu = fake_like(self._device).model_dump_json()
        except ValueError:
            raise CannotCheck("kernelwatch can build a model only for NVIDIA and AMD GPUs.") from None
        packages = [packages_for(self._tree, self._context.progress), *package_folders()]
        self._context.progress(f"Importing vLLM at {self._tree.label}", None)
        root = Path(self._running.enter_context(self._tree.exported(lambda path: path.startswith("vllm/"))))
        environment = ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, packages))}
        access = Access([root, *packages], environment=environment, memory_bytes=12 * GIB)
        probe = Probe(self._context.sandbox, "planning", [root, gpu], with_bytecode(access))
        self._running.enter_context(keeping_bytecode(probe, [root], packages))
        self._meanwhile()
        try:
            probe.ask("start", type(None), TIMEOUT_S)
        except ProbeError as error:
            raise CannotCheck(f"vLLM could not be imported without a GPU: {code(error)}.") from error
        return probe


def _by_error(failures: Mapping[str, str]) -> list[tuple[str, str]]:
    """The layers and the error, as they stand in a sentence."""
    layers = defaultdict(list)
    for name, error in failures.items():
        layers[error].append(code(name, 80))
    return [(listed(names), _quoted(error)) for error, names in layers.items()][:MAX_ERRORS]


def _quoted(error: str) -> str:
    return code(error.rstrip("."))


def _is_code(path: str) -> bool:
    return path.startswith("requirements/") or (path.startswith("vllm/") and path.endswith(".py"))
