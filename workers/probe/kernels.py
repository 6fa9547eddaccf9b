"""The probe that runs kernels: `python -m workers.probe.kernels ROOT DEVICE_JSON [--spare]`."""

import json
import sys
from pathlib import Path

from workers.probe import bytecode
from workers.probe.protocol import serve

compiled = bytecode.install()  # each compiler loads this module too


def main(root: Path, device_json: str, *flags: str) -> None:
    from workers.probe.compiling import Compilers

    compilers = Compilers((root, device := json.loads(device_json)))
    if "--spare" not in flags:  # a spare starts while another probe is timing, and must leave the cores free
        compilers.start()

    from workers.probe.bench import Bench  # the compilers start while this imports torch

    bench = Bench(root, device, compilers)
    serve({name: getattr(bench, name) for name in vars(Bench) if not name.startswith("_")} | {"compiled": compiled})


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
