"""The programs that are traced. Each is started, and idle, once it is made."""

import time
from collections.abc import Mapping
from typing import Protocol

from .processes import Lab, Process, output_of

Environment = Mapping[str, str] | None


class Workload(Protocol):
    process: Process

    def run(self, operations: int) -> float:
        """Gives the microseconds per operation."""


class Loop:
    """An operation is an allocation and its free, on each thread."""

    def __init__(self, lab: Lab, environment: Environment = None, call: str = "malloc",
                 threads: int = 1, program: str = "loop") -> None:
        self.command = f"{call} {threads}"
        self.process = lab.start([f"build/tools/{program}"], environment)
        self.process.wait_for("ready\n")

    def run(self, operations: int) -> float:
        return float(self.process.ask(f"{self.command} {operations}")) / 1000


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
