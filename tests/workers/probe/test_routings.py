from types import SimpleNamespace

import pytest

from workers.probe.moe.layer import MoeLayer


@pytest.mark.parametrize(("experts", "searched"), [(2, 4), (8, 4), (16, 2), (128, 1)])
def test_with_few_experts_the_search_sees_the_routings_that_will_judge_it(experts, searched):
    layer = SimpleNamespace(_shape={"experts": experts})
    assert [MoeLayer.routings(layer, 48, is_quick=is_quick) for is_quick in (True, False)] == [searched, 4]
