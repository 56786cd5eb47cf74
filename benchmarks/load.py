"""Load from wrk, which is written in C and takes a small share of a core."""

import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.servers import Server
from benchmarks.timing import WrongAnswerError

CONNECTIONS = 32

_SCRIPT = """
local requests, sent = {%s}, 0
local stamped = requests[1]:find("################")  -- so that each write has new content
function request()
  sent = sent + 1
  local next = requests[sent %% #requests + 1]
  return stamped and (next:gsub("################", string.format("%%08d%%08d", os.time() %% 1e8, sent))) or next
end
function done(summary)
  local e = summary.errors
  print(summary.requests, summary.duration, e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class Load(NamedTuple):
    calls: int
    seconds: float


def load(
    bench: Bench, server: Server, requests: Sequence[bytes], seconds: int, connections: int = CONNECTIONS
) -> Load:
    """Send these requests in turn, over and over. Every one has to succeed."""
    script = bench.scratch / "load.lua"
    script.write_text(_SCRIPT % ",".join(map(_lua_string, requests)))
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"--script={script}"]
    command = [bench.program("wrk"), *options, server.url]
    report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=seconds + 60).stdout
    calls, microseconds, failures = map(int, report.splitlines()[-1].split())
    if failures or not calls:
        raise WrongAnswerError(f"Calls failed under load:\n{report}")
    return Load(calls, microseconds / 1e6)


def rate(
    bench: Bench, server: Server, request: bytes | list[bytes], seconds: int, connections: int = CONNECTIONS
) -> float:
    done = load(bench, server, request if isinstance(request, list) else [request], seconds, connections)
    server.settle()  # it goes on with the requests that wrk left behind
    return done.calls / done.seconds


def _lua_string(data: bytes) -> str:
    return '"' + "".join(f"\\{byte:03}" for byte in data) + '"'
