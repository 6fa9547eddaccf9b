"""The probe that records launches: `python -m workers.probe.recording ROOT PLATFORM BYTECODE`.

It imports vLLM up to the first line that asks which GPU this is. There it waits, and forks once for each job.
"""

import gc
import importlib
import json
import os
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from workers.probe.recording import bytecode, forking
from workers.probe.recording.timeouts import OutOfTime

PYTEST_OPTIONS = ["--assert=plain", "--capture=no", "--tb=no", "--config-file=/dev/null", "--quiet"]
PYTEST_OPTIONS += [f"-pno:{name}" for name in ("cacheprovider", "logging", "warnings", "unraisableexception")]


def main(root: Path, platform: str, shared_bytecode: Path) -> None:
    replies, scratch = os.dup(1), Path(tempfile.mkdtemp())
    forking.silence()
    gc.disable()  # collecting would take a third of the import, and copy every page after a fork
    bytecode.install(shared_bytecode, scratch / "bytecode", root)

    import pytest
    import torch._dynamo
    import torch._inductor.pattern_matcher  # these must not see a GPU, and would cost each job a second
    import torch._inductor.utils

    from workers.probe.drivers import always
    from workers.probe.recording import extensions, gpu, libraries, models, plugin, tensors
    from workers.probe.recording.failures import failure
    from workers.probe.recording.recorder import Recorder

    @cache
    def forked() -> forking.Forked:
        gc.freeze()
        sources = scratch / "bytecode/sources"
        own = forking.next_job(
            replies, compiled=lambda: sources.read_text().splitlines(), libraries=_libraries, load=_load
        )
        gc.enable()
        recorder.kernels, recorder.emit = own.job["kernels"], lambda event: print(json.dumps(event), file=own.events)
        return own

    recorder = Recorder(root, scratch)
    recorder.install()
    gpu.install(platform, lambda: forked().job["gpu"])
    extensions.install(platform, lambda: forked().job["gpu"]["shared_bytes"], scratch)
    libraries.install(root)
    models.install()
    tensors.install(recorder.count_op)
    vars(gc).update(collect=always(0))  # vLLM's fixtures call these two after every case
    vars(torch._dynamo).update(reset=always(None))
    sys.path.insert(0, str(root))
    try:
        importlib.import_module("tests.conftest")
    except Exception as error:
        forked()
        recorder.emit({"failure": failure(error, root, follows_compiled_op=False)})
    else:
        job = forked().job
        cases = (plugin.Replaying if "inputs" in job else plugin.Exploring)(job, recorder, root)
        folders = f"--rootdir={root}", f"--confcutdir={root}"
        file = root / job["path"] if job["path"].startswith("tests/") else Path(__file__).with_name("beyond_tests.py")
        with suppress(OutOfTime):
            pytest.main([*PYTEST_OPTIONS, *folders, str(file)], [cases])
    recorder.emit({"end": True})
    os._exit(0)


def _libraries() -> list[str]:
    return [name for name in list(sys.modules) if not name.startswith(("vllm", "tests", "_", "torch"))]


def _load(names: list[str]) -> None:
    """ROCm asks for the GPU before anything else, so every job would import these again."""
    for name in names:
        with suppress(Exception):
            importlib.import_module(name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
