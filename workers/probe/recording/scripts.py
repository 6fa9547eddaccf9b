"""Runs one of a commit's benchmark scripts with its default arguments. What it would time is called once."""

import runpy
import sys
from pathlib import Path
from typing import Any

import triton.testing


def run_script(script: Path) -> None:
    vars(triton.testing).update(do_bench=_run_once, do_bench_cudagraph=_run_once)
    sys.argv, sys.path[0:0] = [str(script)], [str(script.parent)]
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise


def _run_once(function: Any, *_: object, quantiles: Any = None, return_mode: str = "", **__: object) -> object:
    function()
    if quantiles:
        return [1.0] * len(quantiles) if quantiles[1:] else 1.0
    return [1.0] if return_mode == "all" else 1.0
