from types import SimpleNamespace

import pytest
import torch

from workers.probe import timing
from workers.probe.bench import Bench


@pytest.mark.parametrize(("needed", "timed"), [(8, (8, None)), (9, (8, "flush")), (64, (8, "flush"))])
def test_a_search_flushes_the_cache_where_it_leaves_out_copies_of_the_weights(needed, timed):
    layer = SimpleNamespace(variants=lambda _: needed, routings=lambda *_, **__: 1, max_quick_variants=8)
    bench = SimpleNamespace(
        _layer=lambda _: layer,
        _machine=SimpleNamespace(flush_cache="flush"),
        _replay=lambda *given, **_: SimpleNamespace(quick_time=lambda _: given[3:]),
    )
    assert Bench.quick_time(bench, {}, 16, {}, 100) == timed


def test_every_replay_of_a_flushed_call_finds_the_cache_cold(monkeypatch):
    queue = []
    event = SimpleNamespace(record=lambda: queue.append("event"), elapsed_time=lambda _: 0.04)
    monkeypatch.setattr(timing, "_capture", lambda _: SimpleNamespace(replay=lambda: queue.append("replay")))
    monkeypatch.setattr(torch, "cuda", SimpleNamespace(Event=lambda **_: event, _sleep=int, synchronize=int))
    replay = timing.Replay([], 8, 16, lambda: queue.append("flush"), on_gpu=True, is_brief=True)
    assert replay.quick_time(100) == 5
    assert queue == ["flush", "event", "replay", "event"] * 4
