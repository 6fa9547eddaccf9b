from pathlib import Path
from types import SimpleNamespace

import pytest
import triton

from workers.probe.launches import Launch
from workers.probe.replay.clock import timed
from workers.probe.replay.engine import sampling_for
from workers.probe.replay.launching import launches_skipped
from workers.probe.replay.trials import Trial


def kernel():
    pass


def test_a_config_gives_triton_the_same_cache_key_in_any_order():
    launch, here = Launch(SimpleNamespace(fn=kernel), (1,), (), {}), Path(__file__)
    first, second = (
        Trial(here.parent, f"{here.name}::kernel", (), config).hook()(launch, lambda **options: str(options))
        for config in ({"num_warps": 8, "num_stages": 2}, {"num_stages": 2, "num_warps": 8})
    )
    assert first == second == "{'num_stages': 2, 'num_warps': 8}"


def test_the_work_of_a_grids_function_is_not_timed():
    events = []

    def grid(arguments):
        events.append("copy")
        return (arguments["rows"],)

    def run(grid, **options):
        events.append(("launch", grid({"rows": 3}), options))

    stopwatch = SimpleNamespace(start=lambda: events.append("start"), stop=lambda: events.append("stop"))
    timed(lambda _, run: run(num_warps=8), stopwatch)(Launch(kernel, grid, (), {}), run)
    assert events == ["copy", "start", ("launch", (3,), {"num_warps": 8}), "stop"]


@pytest.mark.parametrize(
    ("kernels", "truncates"),
    [
        (None, True),
        (["ops/attention.py::attend", "ops/topk_topp.py::_mask"], True),
        (["sample/states.py::_top_p_kernel"], True),
        (["ops/attention.py::attend", "sample/min_p.py::_min_p_kernel"], False),
    ],
)
def test_requests_use_top_k_and_top_p_only_if_their_kernel_may_be_wanted(kernels, truncates):
    options = sampling_for(kernels)
    assert ("top_k" in options, "top_p" in options, "min_p" in options) == (truncates, truncates, True)


def test_an_autotuner_does_not_choose_while_launches_are_skipped():
    configs, timed_configs = [triton.Config({}, num_warps=warps) for warps in (4, 8)], []
    plain = SimpleNamespace(fn=kernel, arg_names=[], run=lambda **_: None)
    tuned = triton.autotune(configs, key=[], do_bench=lambda *_, **__: timed_configs.append(1) or [1])(plain)
    with launches_skipped():
        tuned[(1,)]()
    assert not timed_configs
    tuned[(1,)]()
    assert len(timed_configs) == 2
