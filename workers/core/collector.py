"""Python's garbage collector, set for processes that import much and often live for a second or two."""

import atexit
import gc


def collect_less() -> None:
    """Call after the imports. Searching them for garbage, during the work and at exit, takes a third of a second."""
    gc.freeze()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
