from pathlib import Path
from types import SimpleNamespace

from workers.probe.launches import Launch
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
