"""The probe that records launches: `python -m workers.probe.recording ROOT...`."""

import gc
import os
import sys
from functools import partial
from pathlib import Path

from workers.probe import bytecode
from workers.probe.protocol import serve
from workers.probe.recording import forking, jobs


def main(roots: list[Path]) -> None:
    compiled = bytecode.install(roots)
    tree, parent = forking.connected_pair()
    if os.fork():
        parent.close()
        serve({"run": partial(jobs.run, tree), "compiled": compiled})
        return
    tree.close()
    for stream in (0, 1, 2):  # what tests print is of no use, and must not fill anything
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    gc.disable()  # collecting would take a third of the import, and copy every page after a fork

    from workers.probe.recording.stages import record

    record(forking.Node(parent))
    os._exit(0)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
