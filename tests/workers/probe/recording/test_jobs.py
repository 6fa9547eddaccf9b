"""The tree of forks and the scheduler, with jobs that misbehave in place of tests."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import json, os, sys, time
from workers.probe.recording import forking, jobs

jobs.SILENT_S = 2
tree, parent = forking.connected_pair()
if os.fork():
    parent.close()
    print(json.dumps(jobs.run(tree, json.loads(sys.argv[1]), parallel=2)))
    sys.exit()
tree.close()
node = forking.Node(parent)
if node.fork_for_each(lambda route: route["root"])["root"] == "crashes on import":
    os.abort()
importer = os.getpid()
connection = jobs.Connection(node.fork_for_each_job()[1])
for case in connection.job["cases"]:
    if case not in connection.job["begun"]:
        connection.emit({"begun": case})
        exec(case)
connection.emit({"importer": importer})
connection.emit(jobs.END)
os._exit(0)
"""


def run(*jobs):
    requests = [{"root": root, "platform": "", "gpu": "", "cases": cases} for root, cases in jobs]
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, json.dumps(requests)], timeout=120))


def test_jobs_of_one_root_share_its_import_and_a_crash_there_spares_other_roots():
    first, crashed, other, again, second = run(
        *((root, []) for root in ("a", "crashes on import", "b", "crashes on import", "a"))
    )
    assert first == second != other
    assert (
        crashed
        == again
        == [{"failure": {"error": "it crashed Python, or ran too long", "kind": "unknown", "input": None}}]
    )


@pytest.mark.parametrize(
    ("case", "cause", "goes_on"),
    [
        ("os.abort()", "it crashed Python, or ran too long", True),
        ("time.sleep(1000)", "it hung", True),
        ("while True: connection.emit({'noise': 'x' * 10**5})", "it printed too much", False),
    ],
)
def test_a_bad_case_costs_only_itself(case, cause, goes_on):
    events, neighbour = run(("a", [case, "pass"]), ("a", ["pass"]))
    assert [(each["failure"]["error"], each["failure"]["input"]) for each in events if "failure" in each] == [
        (cause, case)
    ]
    assert ({"begun": "pass"} in events, {"begun": "pass"} in neighbour) == (goes_on, True)
