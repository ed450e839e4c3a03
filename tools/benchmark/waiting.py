"""What a target pays while memtrace waits for a start, with and without --late-start."""

from collections.abc import Callable, Iterator
from functools import partial

from .figures import Figure, Row, Settings, medians
from .processes import Failure, Lab, new_lab
from .tracers import ALLOCATORS, Memtrace, preloading
from .workloads import Environment, Loop, Redis, Workload

NEVER_STARTS = ("--start-on", "libc.so.6:sync")
WAYS = {"waiting": NEVER_STARTS, "waiting with --late-start": (*NEVER_STARTS, "--late-start"),
        "recording": ()}

Start = Callable[[Lab, Environment], Workload]


def run_once(start: Start, allocator: str, way: str, operations: int) -> float:
    with new_lab() as lab:
        workload = start(lab, preloading(lab, allocator))
        if way not in WAYS:
            return workload.run(operations)
        memtrace = Memtrace(lab, workload.process, *WAYS[way])
        taken = workload.run(operations)
        seen = memtrace.finish()["allocations"]
        if bool(seen) != (way == "recording"):
            raise Failure(f"memtrace saw {seen} allocations while {way}")
        return taken


def measure(start: Start, allocator: str, operations: int, settings: Settings) -> Iterator[Figure]:
    times = medians(settings, {
        way: partial(run_once, start, allocator, way, settings.scaled(operations))
        for way in ("untraced", *WAYS)})
    for way, time in times.items():
        yield Figure(f"{way}, per operation", time, "us")


ROWS = [
    *(Row(f"waiting-{allocator}", partial(measure, Loop, allocator, 200_000))
      for allocator in ALLOCATORS),
    Row("waiting-redis", partial(measure, Redis, "jemalloc", 40_000)),
]
