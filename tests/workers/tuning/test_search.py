"""The search, on a made-up landscape whose best configs are known."""

import math
from collections import Counter

import pytest

from config_tables.families.space import GEMM_AXES, Space
from workers.tuning.journal import Journal
from workers.tuning.search import MAX_CONFIGS, Result, Search

CONFIGS = list(Space(GEMM_AXES, value_bytes=(1, 1)).configs(shared_bytes=227 * 1024))
BATCHES = (1, 64, 4096)


class Hills:
    def __init__(self, stop_after=math.inf):
        self.measured, self._left = Counter(), stop_after

    def measure_any(self, candidates, cutoff_us):
        if (left := self._left) == 0:
            raise KeyboardInterrupt
        self._left, candidate = left - 1, candidates[-1]
        self.measured.update((repr(candidate.config), batch) for batch in candidate.batches)
        times = {batch: self.time(batch, candidate.config) for batch in candidate.batches}
        return Result(config=candidate.config, times=times, too_large=None in times.values())

    @staticmethod
    def time(batch, config):
        if config["BLOCK_SIZE_K"] * config["num_stages"] > 1000:
            return None
        ideal = {"BLOCK_SIZE_M": {1: 16, 64: 32, 4096: 128}[batch], "BLOCK_SIZE_N": 128, "BLOCK_SIZE_K": 128}
        misses = sum(math.log2(config[key] / size) ** 2 for key, size in ideal.items())
        return batch * (1 + 0.1 * misses + 0.02 * abs(config["num_stages"] - 3) + 0.01 * config["num_warps"])


def test_it_nears_each_batch_sizes_best_within_its_budget_and_measures_nothing_twice():
    search, hills = Search(CONFIGS, BATCHES, hints=[]), Hills()
    search.run(hills)
    assert len({config for config, _ in hills.measured}) == search.configs_tried <= MAX_CONFIGS
    assert set(hills.measured.values()) == {1}
    assert len(hills.measured) < search.configs_tried * len(BATCHES)
    for batch in BATCHES:
        assert search.ranking(batch)[0][0] < 1.02 * min(Hills.time(batch, c) or math.inf for c in CONFIGS)


def test_the_first_hint_is_measured_everywhere_and_those_outside_the_space_are_not():
    hills, odd = Hills(), CONFIGS[0] | {"BLOCK_SIZE_M": 8}
    Search(CONFIGS, BATCHES, hints=[odd, CONFIGS[7] | {"SPLIT_K": 1}]).run(hills)
    assert all((repr(CONFIGS[7]), batch) in hills.measured for batch in BATCHES)
    assert repr(odd) not in {config for config, _ in hills.measured}


def test_a_config_that_lost_at_both_neighbours_is_not_timed_between_them(monkeypatch):
    monkeypatch.setattr(Hills, "time", staticmethod(lambda batch, config, time=Hills.time: time(64, config)))
    sizes, timings = (16, 24, 32, 48, 64, 96, 128), {}
    for are_sizes in (True, False):
        (search := Search(CONFIGS, sizes, hints=[], are_sizes=are_sizes)).run(hills := Hills())
        assert {search.ranking(size)[0][0] for size in sizes} == {min(Hills.time(64, c) or math.inf for c in CONFIGS)}
        timings[are_sizes] = len(hills.measured)
    assert timings[True] < 0.7 * timings[False]


def test_a_winning_tiling_is_timed_at_the_next_sizes_whatever_the_model_predicts(monkeypatch):
    def tiling(config):
        return config | {"GROUP_SIZE_M": 1}

    sizes = {16: 1, 24: 1, 32: 1, 48: 4096, 64: 4096}
    monkeypatch.setattr(Hills, "time", staticmethod(lambda batch, config, time=Hills.time: time(sizes[batch], config)))
    (search := Search(CONFIGS, sizes, hints=[])).run(Hills())
    for one, other in ((32, 48), (48, 32)):
        assert tiling(search.ranking(one)[0][1]) in [tiling(config) for _, config in search.ranking(other)]


def test_a_search_ends_when_every_config_fails(monkeypatch):
    monkeypatch.setattr(Hills, "time", staticmethod(lambda batch, config: None))
    (search := Search(CONFIGS, BATCHES, hints=[])).run(Hills())
    assert [search.ranking(batch) for batch in BATCHES] == [[], [], []]


def test_a_killed_search_resumes_from_its_journal(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELWATCH_CACHE", str(tmp_path))
    monkeypatch.delenv("KERNELWATCH_TUNING")
    first, second = Hills(stop_after=30), Hills()
    with pytest.raises(KeyboardInterrupt):
        Search(CONFIGS, BATCHES, []).run(first, Journal("a layer").add)
    [file] = (tmp_path / "tuning").iterdir()
    file.write_text(file.read_text() + '\n{"config": {"BLO')

    search = Search(CONFIGS, BATCHES, [])
    for result in Journal("a layer").read():
        search.restore(result)
    assert search.configs_tried == len({config for config, _ in first.measured})
    search.run(second)
    assert not first.measured.keys() & second.measured.keys()
    assert not list(Journal("another layer").read())
