import json

import pytest
from pydantic import ValidationError

from tests.reports import comparison
from workers.checks.build.images import IMAGES
from workers.core.report import Report
from workers.measure.results import COMPARISONS
from workers.registry import KINDS  # noqa: F401 - the checks declare the sections


def test_an_empty_report_has_every_key_of_format_1():
    lists = "findings checked not_checked coverage value_changes comparisons benchmarks scores table_paths tunings"
    header = {"format": 1, "base": "", "head": "", "conflict": False, "notices": [], "images": {}}
    expected, empty = header | {key: [] for key in lists.split()}, json.loads(Report().model_dump_json())
    assert {key: empty[key] for key in expected} == expected


def test_sections_merge_and_come_back_from_json_with_their_types():
    parts = [Report(comparisons=[comparison({1: ratio})], images={name: {}}) for name, ratio in (("a", 2), ("b", 3))]
    whole = Report.model_validate_json(Report.merged(parts).model_dump_json())
    assert whole[COMPARISONS] == [*parts[0][COMPARISONS], *parts[1][COMPARISONS]]
    assert (list(whole[IMAGES]), len(parts[0][COMPARISONS])) == (["a", "b"], 1)


def test_a_malformed_section_is_refused():
    with pytest.raises(ValidationError):
        Report.model_validate_json('{"comparisons": [{"rows": 1}]}')
