import socket
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support import eventually
from workers.runtime.child import ChildStopped
from workers.runtime.sandbox import Access, Sandbox


def python(sandbox, program, timeout_s=20, **access):
    with sandbox.start([sys.executable, "-c", program], Access(**access)) as child:
        return "".join(child.finish(timeout_s))


def test_it_sees_no_secret(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELWATCH_WEBHOOK_SECRET", "hunter2")
    (tmp_path / "key.pem").write_text("hunter2")
    program = f"import glob; print([open(p).read() for p in glob.glob('/proc/*/environ') + glob.glob('{tmp_path}/*')])"
    seen = python(sandbox, program)
    assert "LANG=" in seen
    assert "hunter2" not in seen


def test_it_reaches_no_server(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        program = f"import socket; socket.create_connection({server.getsockname()}); print('connected')"
        assert "connected\n" in python(Sandbox(isolated=False), program)
        assert "ConnectionRefusedError" in python(sandbox, program)


def test_it_writes_only_where_allowed(sandbox, tmp_path):
    program = f"open('{tmp_path}/file', 'w').write('x')"
    assert "Read-only file system" in python(sandbox, program, readable=[tmp_path])
    assert not python(sandbox, program, writable=[tmp_path])


@pytest.mark.parametrize("isolated", [True, False])
def test_time_memory_and_output_are_limited(sandbox, isolated):
    sandbox = Sandbox(isolated)
    assert "MemoryError" in python(sandbox, "bytearray(600 * 1024**2)", memory_bytes=500 * 1024**2)
    with pytest.raises(ChildStopped, match="printed more than"):
        python(sandbox, "while True: print('x' * 10_000)")
    with pytest.raises(ChildStopped, match="ran longer than"):
        python(sandbox, "import time; time.sleep(60)", timeout_s=0.2)


@pytest.mark.parametrize("isolated", [True, False])
def test_nothing_that_it_started_outlives_it(sandbox, isolated):
    with Sandbox(isolated).start(["sh", "-c", "sleep 600 & read line; echo started; wait"], Access()) as child:
        child.ask(b"", 20)
        [sleeper] = eventually(lambda: [p for p in psutil.Process().children(recursive=True) if p.name() == "sleep"])
    with suppress(psutil.NoSuchProcess):
        assert eventually(lambda: sleeper.status() == psutil.STATUS_ZOMBIE)
