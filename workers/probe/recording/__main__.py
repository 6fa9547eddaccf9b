"""The probe that records launches: `python -m workers.probe.recording BYTECODE ROOT...`."""

import gc
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from workers.probe.protocol import serve
from workers.probe.recording import bytecode, forking, jobs


def main(shared_bytecode: Path, roots: list[Path]) -> None:
    own_bytecode = Path(tempfile.mkdtemp())
    (sources := own_bytecode / "sources").touch()
    tree, parent = forking.connected_pair()
    if os.fork():
        parent.close()
        serve({"run": partial(jobs.run, tree), "compiled": lambda: sources.read_text().splitlines()})
        return
    tree.close()
    for stream in (0, 1, 2):  # what tests print is of no use, and must not fill anything
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    gc.disable()  # collecting would take a third of the import, and copy every page after a fork
    bytecode.install(shared_bytecode, own_bytecode, roots)

    from workers.probe.recording.stages import record

    record(forking.Node(parent))
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
