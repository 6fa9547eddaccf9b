"""The probe that replays calls: `python -m workers.probe.replay ROOT SETTINGS_JSON`."""

import gc
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from workers.probe import bytecode
from workers.probe.protocol import serve


def main(root: Path, settings: str) -> None:
    compiled = bytecode.install()
    gc.disable()  # collecting would take a third of the import

    from workers.probe.replay.replayer import Replayer

    replayer = Replayer(root, **json.loads(settings))
    operations = {name: getattr(replayer, name) for name in vars(Replayer) if not name.startswith("_")}
    serve(operations | {"compiled": compiled}, partial(_warm_up, replayer.load))


def _warm_up(load: Callable[[], object]) -> None:
    try:
        load()
    finally:
        gc.freeze()
        gc.enable()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
