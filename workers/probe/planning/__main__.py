"""The probe that lists a deployment's layers: `python -m workers.probe.planning ROOT GPU`."""

import gc
import importlib
import json
import os
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

from workers.probe import bytecode
from workers.probe.isolating import Facts, isolated
from workers.probe.protocol import describe, serve


def _import_vllm(root: Path, gpu: Any) -> None:
    from workers.probe.planning import machine

    machine.install(root, gpu)
    importlib.import_module("vllm.engine.arg_utils")
    importlib.import_module("vllm.model_executor.model_loader.utils")


def _layers(**deployment: Any) -> Facts:
    from workers.probe.planning.building import built
    from workers.probe.planning.layers import layers_of

    try:
        with built(**deployment) as model:
            return layers_of(model)
    except Exception as error:
        return {"error": describe(error)}


def main(root: Path, gpu: Any) -> None:
    os.environ.update(VLLM_LOGGING_LEVEL="ERROR", CUDA_VISIBLE_DEVICES="")
    gc.disable()  # collecting would take a third of the import
    compiled, start = bytecode.install([root]), cache(partial(_import_vllm, root, gpu))

    def layers(**deployment: Any) -> Facts:
        start()  # this process may replace one that stopped
        # vLLM keeps a deployment's settings in globals, so each gets a process of its own.
        return isolated({"": partial(_layers, **deployment)}, "vLLM")[""]

    serve({"start": start, "layers": layers, "compiled": compiled})


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
