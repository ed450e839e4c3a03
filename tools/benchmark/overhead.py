"""The time that exact and sampled tracing add, beside bpftrace and heaptrack."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .figures import Figure, Row, Settings, medians
from .processes import Failure, Lab, new_lab
from .tracers import Bpftrace, Memtrace, heaptrack_environment, private_library
from .workloads import Environment, Loop, Redis, Sqlite, Workload

TRACERS = ("untraced", "memtrace", "bpftrace", "heaptrack")


@dataclass(frozen=True)
class Case:
    name: str
    allocator: str
    start: Callable[[Lab, Environment], Workload]
    operations: int
    at_most: float | None = None
    # What bpftrace probes: the fewest functions that see the workload's blocks come and go.
    allocate: str = "malloc"
    frees: tuple[str, ...] = ("free",)
    tracers: tuple[str, ...] = TRACERS
    heap: str = "exact"


def run_once(case: Case, tracer: str, operations: int) -> float:
    with new_lab() as lab:
        library = private_library(lab, case.allocator)
        environment = {"LD_PRELOAD": str(library)}
        if tracer == "heaptrack":
            environment = heaptrack_environment(lab, library)
        workload = case.start(lab, environment)
        if tracer == "memtrace":
            memtrace = Memtrace(lab, workload.process, "--cpu", "off", heap=case.heap)
            taken = workload.run(operations)
            seen = memtrace.finish()["allocations"]
        elif tracer == "bpftrace":
            peer = Bpftrace(lab, library, case.allocate, case.frees)
            taken = workload.run(operations)
            seen = peer.finish()
        else:
            return workload.run(operations)
        # Each operation of each workload allocates. The peer's counter can lose a few in a race.
        # A few dozen samples give only a rough count.
        is_estimate = tracer == "memtrace" and case.heap == "sampled"
        if seen < (0.3 if is_estimate else 0.99) * operations:
            raise Failure(f"{tracer} saw {seen} allocations in {operations} operations")
        return taken


def measure(case: Case, settings: Settings) -> Iterator[Figure]:
    operations = settings.scaled(case.operations)
    times = medians(settings,
                    {name: partial(run_once, case, name, operations) for name in case.tracers})
    added = {name: time - times["untraced"] for name, time in times.items()}
    for name in times:
        yield Figure(f"{name}, per operation", times[name], "us")
    yield Figure("memtrace against untraced", times["memtrace"] / times["untraced"], "x")
    yield Figure("time added, against bpftrace", added["memtrace"] / added["bpftrace"], "x",
                 case.at_most)


PAIRS = 200_000
CASES = [
    *(Case(f"malloc-{allocator}-{threads}", allocator, partial(Loop, threads=threads), PAIRS, limit)
      for allocator, limit in (("glibc", 0.60), ("jemalloc", 0.45)) for threads in (1, 2)),
    # libstdc++'s operators call malloc and free. jemalloc has its own, unseen by heaptrack.
    *(Case(f"new-glibc-{threads}", "glibc", partial(Loop, call="new", threads=threads), PAIRS)
      for threads in (1, 2)),
    *(Case(f"new-jemalloc-{threads}", "jemalloc", partial(Loop, call="new", threads=threads), PAIRS,
           0.75, allocate="_Znwm", frees=("_ZdlPvm",), tracers=TRACERS[:-1])
      for threads in (1, 2)),
    *(Case(f"malloc-{allocator}-1", allocator, Loop, PAIRS, tracers=TRACERS[:-1])
      for allocator in ("tcmalloc", "mimalloc")),
    *(Case(f"new-{allocator}-1", allocator, partial(Loop, call="new"), PAIRS,
           allocate="_Znwm", frees=("_ZdlPvm",), tracers=TRACERS[:-1])
      for allocator in ("tcmalloc", "mimalloc")),
    *(Case(f"sampled-{allocator}", allocator, Loop, PAIRS, 0.30, tracers=TRACERS[:-1],
           heap="sampled") for allocator in ("glibc", "jemalloc")),
    Case("sqlite3", "glibc", Sqlite, 100_000),
    Case("redis", "jemalloc", Redis, 60_000),
]

ROWS = [Row(f"overhead-{case.name}", partial(measure, case)) for case in CASES]
