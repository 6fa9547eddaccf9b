"""Serves a module's `operations`, with shared bytecode: `python -m workers.probe.cached MODULE [ROOT]`."""

import importlib
import sys

from workers.probe import bytecode
from workers.probe.protocol import serve

if __name__ == "__main__":
    compiled = bytecode.install()
    module = importlib.import_module(f"workers.probe.{sys.argv.pop(1)}")
    serve(module.operations() | {"compiled": compiled})
