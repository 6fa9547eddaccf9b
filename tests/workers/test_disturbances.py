"""With made-up answers from the driver."""

import time
from types import SimpleNamespace

import pynvml
import pytest

from tests.reports import benchmark
from tests.support import INTERPRETER
from workers.kernels import disturbances
from workers.report import Finding, Report

CARD = INTERPRETER.model_copy(update={"uuid": "GPU-test", "minor": 0})


@pytest.mark.parametrize(
    ("percent", "reasons", "said"),
    [
        (0, pynvml.nvmlClocksThrottleReasonSwPowerCap, None),
        (90, 0, "The H200 was busy with another program"),
        (0, pynvml.nvmlClocksThrottleReasonSwThermalSlowdown, "The H200 was throttled for heat"),
    ],
)
def test_a_disturbed_gpu_is_named_and_fails_no_check(monkeypatch, percent, reasons, said):
    for name in ("nvmlInit", "nvmlShutdown", "nvmlDeviceGetHandleByUUID"):
        monkeypatch.setattr(pynvml, name, lambda *_: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", lambda _: SimpleNamespace(gpu=percent))
    looks = []
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCurrentClocksThrottleReasons", lambda _: looks.append(1) or reasons)
    monkeypatch.setattr(disturbances, "SETTLING_S", 0)

    def measure():
        while not looks:
            time.sleep(0.01)
        slower = Finding(check="benchmark", rule="slower", severity="error", headline="Slower")
        return Report(findings=[slower], benchmarks=[benchmark({1: 1.2})])

    found = [(each.headline, each.severity) for each in disturbances.watched([CARD], measure).findings]
    assert found == ([(said, "note"), ("Slower", "warning")] if said else [("Slower", "error")])
