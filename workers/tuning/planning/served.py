"""Questions about serving that need torch, and no model."""

from contextlib import ExitStack, suppress
from functools import cached_property

from pydantic import BaseModel

from config_tables.families.base import Workload
from config_tables.families.down import DownWorkload
from config_tables.hardware.gpus import Device
from workers.core.errors import CannotCheck
from workers.core.memo import Memo
from workers.runtime.loader import Loader, Lookup
from workers.runtime.probing import Probe, ProbeError, probe_digest, python_digest
from workers.runtime.sandbox import Sandbox
from workers.runtime.tritons import own_triton, triton_probe

TIMEOUT_S = 180


class _Answer(BaseModel):
    result: list[str] | Lookup | bool | None = None


class Server:
    """An answer is None where the commit cannot give it."""

    def __init__(self, loader: Loader, device: Device, sandbox: Sandbox, running: ExitStack) -> None:
        self._loader, self._device, self._sandbox, self._running = loader, device, sandbox, running

    def start(self) -> None:
        """Imports torch in the background."""
        with suppress(CannotCheck):
            self._probe.start()

    def sought(self, workload: Workload) -> list[str] | None:
        """The files that a server asks for when it runs this layer. Only this shows a `_down` table."""
        lookup = self._ask("served_tables", shape=workload.shape)
        return lookup.sought if isinstance(lookup, Lookup) and not lookup.error else None

    def uses(self, down: DownWorkload) -> bool | None:
        answer = self._ask("uses_down_rows", shape=down.shape, batch=max(down.usual_batches))
        return answer if isinstance(answer, bool) else None

    @cached_property
    def preferred_gemms(self) -> list[str] | None:
        return names if isinstance(names := self._ask("ahead_of_triton_gemm"), list) else None

    def _ask(self, question: str, **arguments: object) -> list[str] | Lookup | bool | None:
        try:
            memo = Memo(probe_digest(), own_triton().version, python_digest(self._loader.tree), self._device)
            if stored := memo.get([key := repr((question, arguments))]):
                return _Answer.model_validate_json(stored[key]).result
            request = {"question": question, "device": self._device, "arguments": arguments}
            answer = self._probe.ask("attempt", _Answer, TIMEOUT_S, **request)
        except (CannotCheck, ProbeError):
            return None
        memo.put({key: answer.model_dump_json()})
        return answer.result

    @cached_property
    def _probe(self) -> Probe:
        return self._running.enter_context(triton_probe(self._sandbox, "choices", self._loader.root, own_triton()))
