"""The pool of compilers, with a compiler whose speed a launch's options set."""

import subprocess

import pytest
import triton

from workers.probe import compiling
from workers.probe.compiling import Compilers, Specialisation, first_error


@triton.jit
def kernel():
    pass


@pytest.fixture
def compile_in_turn(monkeypatch):
    def compile_in_turn(*seconds, drops_slow):
        compilers = Compilers(None, drops_slow=drops_slow)
        return [first_error(compilers.submit_all(each, lambda each=each: [each])) for each in seconds]

    def specialise(seconds):
        return seconds, Specialisation(f"{__name__}:kernel", {}, {}, {}, {"seconds": seconds}, None)

    monkeypatch.setattr(compiling, "MIN_PATIENCE_S", 0)
    monkeypatch.setattr(compiling, "_specialise", specialise)
    monkeypatch.setattr(triton, "compile", lambda _, options, **__: subprocess.run(["sleep", options["seconds"]]))
    return compile_in_turn


def test_a_search_drops_a_config_that_compiles_far_longer_than_the_others(compile_in_turn):
    errors = compile_in_turn("1", "100", "0", drops_slow=True)
    assert errors == [None, "TimeoutError: Triton's compiler took too long", None]


def test_a_review_waits_for_it(compile_in_turn):
    assert compile_in_turn("0", "4", drops_slow=False) == [None, None]
