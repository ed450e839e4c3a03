"""The programs that are traced. Each is ready once it is made."""

import contextlib
import csv
import os
import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

from .processes import Lab, Process, output_of

Environment = Mapping[str, str] | None

# Another interpreter can be named. The peers py-spy and memray are looked for beside it.
PYTHON = os.environ.get("MEMTRACE_BENCH_PYTHON", "/usr/bin/python3")
SMALL_OBJECTS = [PYTHON, "-B", "tools/workloads/growth/small_objects.py"]


class Workload(Protocol):
    process: Process

    def run(self, operations: int) -> float:
        """Gives the microseconds per operation."""


class Loop:
    """An operation is an allocation and its free, on each thread."""

    KEPT_BYTES = 96

    def __init__(self, lab: Lab, environment: Environment = None, call: str = "malloc",
                 threads: int = 1, program: str = "loop") -> None:
        self.call = call
        self.threads = threads
        self.process = lab.start([f"build/tools/{program}"], environment)
        self.process.wait_for("ready\n")

    def run(self, operations: int) -> float:
        return self.time(self.call, operations)

    def time(self, call: str, operations: int) -> float:
        return float(self.process.ask(f"{call} {self.threads} {operations}")) / 1000


class Busy:
    """Allocates as fast as its work allows, from the moment it is made."""

    SHARES = {"churn_a": 0.40, "churn_b": 0.25, "churn_c": 0.15, "churn_d": 0.08,
              "fill_cache": 0.12}
    USABLE_BYTES = {"glibc": 72, "jemalloc": 64}

    def __init__(self, lab: Lab, environment: Environment, *options: str) -> None:
        self.counters = lab.directory / "progress"
        self.process = lab.start(["build/tools/busy", "--progress", str(self.counters), *options],
                                 environment)
        self.process.wait_for("ready\n")

    def progress(self) -> tuple[int, int]:
        """Gives the allocations and the small leaks so far."""
        threads = list(struct.iter_unpack("8Q", self.counters.read_bytes()))
        return sum(thread[0] for thread in threads), sum(thread[1] for thread in threads)

    def rate(self, seconds: float) -> float:
        began, before = time.monotonic(), self.progress()[0]
        time.sleep(seconds)
        ended, after = time.monotonic(), self.progress()[0]
        return (after - before) / (ended - began)


class Bystanders:
    """Untraced processes that map a library."""

    def __init__(self, lab: Lab, library: Path, count: int) -> None:
        self.process = lab.start(["build/tools/bystander", str(library), str(count)],
                                 {"LD_PRELOAD": str(library)})
        self.process.wait_for("ready\n")

    def time(self, operation: str, seconds: float) -> float:
        """Gives the mean microseconds of a "fork" or an "mmap"."""
        return float(self.process.ask(f"{operation} {seconds}"))


class Sqlite:
    """An operation is a row inserted into an indexed table."""

    def __init__(self, lab: Lab, environment: Environment = None) -> None:
        self.process = lab.start(["/usr/bin/sqlite3", "-batch", "-init", "/dev/null"], environment)
        self.process.ask("create table t(k text, v); create index i on t(k); select 'ready';")

    def run(self, operations: int) -> float:
        start = time.monotonic()
        int(self.process.ask(
            f"with recursive n(i) as (select 1 union all select i + 1 from n limit {operations}) "
            "insert into t select printf('key %d', i * 7919 % 100003), hex(i) from n; "
            "select count(*) from t;"))
        return (time.monotonic() - start) / operations * 1e6


class Redis:
    """An operation is a request of redis-benchmark."""

    COMMANDS = ("set", "get", "lpush", "lpop")

    def __init__(self, lab: Lab, environment: Environment = None) -> None:
        self.lab = lab
        self.socket = str(lab.directory / "redis.sock")
        self.process = lab.start(["redis-server", "--port", "0", "--unixsocket", self.socket,
                                  "--save", "", "--dir", str(lab.directory)], environment)
        self.process.wait_for("eady to accept connections")

    def run(self, operations: int) -> float:
        table = output_of("redis-benchmark", "-s", self.socket, "--csv", "-r", "50000",
                          "-n", str(max(1000, operations // len(self.COMMANDS))),
                          "-t", ",".join(self.COMMANDS))
        rates = [float(line.split(",")[1].strip('"')) for line in table.splitlines()[1:]]
        return sum(1e6 / rate for rate in rates) / len(rates)

    def set_command(self, requests: int) -> list[str]:
        return ["redis-benchmark", "-s", self.socket, "--csv", "-r", "50000", "-t", "set",
                "-n", str(requests)]

    def sets(self, requests: int) -> dict[str, float]:
        """Gives the requests a second, and the 99th percentile of their milliseconds."""
        row = next(csv.DictReader(output_of(*self.set_command(requests)).splitlines()))
        return {"rate": float(row["rps"]), "p99": float(row["p99_latency_ms"])}

    def steady_command(self, rate: float, seconds: float) -> list[str]:
        return ["build/tools/steady-client", self.socket, str(rate), str(seconds)]

    def latencies(self, rate: float, seconds: float) -> dict[str, float]:
        """Gives percentiles of the milliseconds of requests that come at a fixed rate."""
        figures = output_of(*self.steady_command(rate, seconds)).split()
        return {name: float(figure) / 1000 for name, figure in zip(("p99", "p99.9"), figures)}

    @contextlib.contextmanager
    def under_load(self) -> Iterator[None]:
        client = self.lab.start(self.set_command(10**9))
        yield
        client.kill()
