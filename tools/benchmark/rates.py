"""How near a default trace's allocation rates come to those that the program itself counts."""

import statistics
import struct
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .figures import Figure, Row, Settings
from .processes import Lab, Process, new_lab
from .tracers import Memtrace
from .workloads import Environment, Redis

SECONDS = 20
PYTHON = "/usr/bin/python3"
PYTHON_LOOP = """
import json
while True:
    json.loads(json.dumps([{"id": i, "tags": ["t"] * 80} for i in range(40)]))
"""
# Batches of requests with pauses between them. Each batch ends with its largest values.
PACED_CLIENT = r"""
import socket, sys, time
server = socket.socket(socket.AF_UNIX)
server.connect(sys.argv[1])
batch = b"".join(b"SET key:%d %s\r\n" % (i, b"v" * (20 + 2 * i)) for i in range(150)) + b"PING\r\n"
while True:
    server.sendall(batch)
    while not server.recv(65536).endswith(b"PONG\r\n"):
        pass
    time.sleep(0.01)
"""

Start = Callable[[Lab, Environment], Process]


def redis_flat_out(lab: Lab, environment: Environment) -> Process:
    redis = Redis(lab, environment)
    lab.start(redis.set_command(10**9))
    return redis.process


def redis_paced(lab: Lab, environment: Environment) -> Process:
    redis = Redis(lab, environment)
    lab.start([PYTHON, "-c", PACED_CLIENT, redis.socket])
    return redis.process


PROGRAMS: dict[str, Start] = {
    "redis": redis_flat_out,
    "redis-paced": redis_paced,
    "python": lambda lab, environment: lab.start([PYTHON, "-c", PYTHON_LOOP], environment),
    "demo": lambda lab, environment: lab.start(["build/tools/leaky-server"], environment),
}


def counted(path: Path) -> tuple[int, ...]:
    """Gives the calls and the requested bytes so far."""
    return struct.unpack("2Q", (path.read_bytes() if path.exists() else b"").ljust(16, b"\0"))


def one_run(start: Start, seconds: float) -> tuple[float, float, bool]:
    """Gives estimate over truth for calls and bytes, and whether a useful range holds the truth."""
    with new_lab() as lab:
        counts = lab.directory / "counts"
        target = start(lab, {"LD_PRELOAD": str(Path("build/tools/count-calls.so").resolve()),
                             "COUNT_CALLS_FILE": str(counts)})
        target.wait_until(lambda: counted(counts)[0] > 100_000, "load")
        memtrace = Memtrace(lab, target, heap=None)
        before = counted(counts)
        time.sleep(seconds)
        with target.stopped():
            calls, size = (now - then for now, then in zip(counted(counts), before))
            memtrace.finish()
        total = memtrace.report("--view", "alloc")["view_total"]
    scale = total["requested"] / total["actual"]
    bounds = total.get("ranges", {}).get("actual", {"low": 0, "high": 0})
    holds = not total["shares_only"] and bounds["low"] * scale <= size <= bounds["high"] * scale
    return total["blocks"] / calls, total["requested"] / size, holds


def measure(start: Start, settings: Settings) -> Iterator[Figure]:
    calls, sizes, held = zip(*(one_run(start, SECONDS * settings.scale)
                               for _ in range(settings.runs)))
    for name, ratios in (("calls", calls), ("bytes", sizes)):
        yield Figure(f"{name}: estimate over truth", statistics.median(ratios), "x", 1.25, 0.75)
    yield Figure(f"truth within the range, of {len(held)} runs", sum(held), "",
                 at_least=round(len(held) * 0.9))


ROWS = [Row(f"rates-{name}", partial(measure, start)) for name, start in PROGRAMS.items()]
