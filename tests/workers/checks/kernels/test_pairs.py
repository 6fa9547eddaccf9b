import pytest

from config_tables.hardware.fakes import usual_gpus
from workers.checks.kernels.pairs import Pair
from workers.checks.kernels.recording.events import Input, Launch
from workers.checks.kernels.side import Outcome
from workers.runtime.compiler import Needs, Program


@pytest.mark.parametrize(
    ("triton", "digest", "is_same"),
    [("3.6.0", "", True), ("3.7.1", "", False), ("3.7.1", "a", True), ("3.7.1", "b", False)],
)
def test_the_same_ir_is_the_same_code_only_for_the_same_triton(triton, digest, is_same):
    gpu, given = usual_gpus()[0], Input(file="tests/test_a.py", test="test_a")
    launch = Launch(kernel="a", input=given, programs=[Program(ir="x")])
    base, head = Outcome(launch, gpu, "3.6.0", Needs(digest="a")), Outcome(launch, gpu, triton, Needs(digest=digest))
    assert Pair(given, gpu, base, head).has_same_code == is_same
