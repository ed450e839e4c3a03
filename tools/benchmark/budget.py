"""What plain `memtrace -p PID` costs a busy process.

Costs of a percent drown in the differences between runs. So one run alternates untraced and traced
stretches, each traced one under a memtrace of its own. That is given a moment after its `tracing`
line, in which it reads the debug files, once for the whole trace.

The host of a virtual machine can take half of a core for seconds. So a stretch is read in slices,
and those in which the kernel counts stolen time are taken again, on both sides alike.
"""

import contextlib
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .figures import Figure, Row, Settings
from .processes import Failure, Lab, Process, new_lab
from .tracers import ALLOCATORS, Memtrace, private_library, stated_overhead
from .workloads import Busy, Bystanders, Redis

TRACED_STRETCHES = 13
SETTLING_SECONDS = 1.0
LATENCY_SETTLING_SECONDS = 7.0  # more, for the first windows and scans
SLICE_SECONDS = 1.0
MOST_STOLEN = 0.025  # of a core
TRIES_PER_SLICE = 3
CROWD = 500
# --budget, and the most throughput that may be lost with it, in percent
BUDGETS = {None: 3.0, "1%": 1.5}

Reading = dict[str, float]


@dataclass(frozen=True)
class Change:
    untraced: float
    ratio: float
    error: float  # the standard error of the ratio


@dataclass
class Stretches:
    untraced: list[Reading]
    traced: list[Reading]
    stated: list[float]

    def change(self, name: str) -> Change:
        """Compares each traced stretch with its two neighbours, which cancels a slow drift."""
        plain = [reading[name] for reading in self.untraced]
        ratios = [2 * reading[name] / (before + after)
                  for reading, before, after in zip(self.traced, plain, plain[1:])]
        # Successive ratios share a neighbour, which makes their mean a third more variable.
        error = statistics.stdev(ratios) * math.sqrt(4 / 3 / len(ratios))
        return Change(statistics.mean(plain), statistics.mean(ratios), error)


def stolen_seconds() -> float:
    with open("/proc/stat", encoding="ascii") as lines:
        return int(lines.readline().split()[8]) / os.sysconf("SC_CLK_TCK")


def read_stretch(read_slice: Callable[[], Reading], settings: Settings) -> Reading:
    wanted = max(1, round(settings.stretch / SLICE_SECONDS))
    slices: list[tuple[float, Reading]] = []
    while len(slices) < wanted * TRIES_PER_SLICE and \
            sum(stolen <= MOST_STOLEN for stolen, _ in slices) < wanted:
        began, before = time.monotonic(), stolen_seconds()
        reading = read_slice()
        slices.append(((stolen_seconds() - before) / (time.monotonic() - began), reading))
    calmest = [reading for _, reading in sorted(slices, key=lambda each: each[0])[:wanted]]
    return {name: statistics.mean(reading[name] for reading in calmest) for name in calmest[0]}


def alternate(lab: Lab, target: Process, budget: str | None, settings: Settings,
              read_slice: Callable[[], Reading],
              keep_busy: Callable[[], contextlib.AbstractContextManager[None]]
              = contextlib.nullcontext, needs_window: bool = True) -> Stretches:
    read = partial(read_stretch, read_slice, settings)
    stretches = Stretches([read()], [], [])
    for _ in range(max(2, settings.scaled(TRACED_STRETCHES))):
        with keep_busy():
            memtrace = Memtrace(lab, target, *(["--budget", budget] if budget else []), heap=None)
            time.sleep(SETTLING_SECONDS)
        stretches.traced.append(read())
        if not memtrace.finish()["allocations"] and needs_window:
            raise Failure("memtrace saw no allocation")
        stretches.stated.append(stated_overhead(memtrace.report()))
        stretches.untraced.append(read())
    return stretches


def throughput_figures(stretches: Stretches, budget: str | None) -> Iterator[Figure]:
    change = stretches.change("rate")
    yield Figure("untraced, per second", change.untraced / 1000, "k")
    yield Figure("throughput lost", 100 * (1 - change.ratio), "%", BUDGETS[budget],
                 error=100 * change.error)
    yield Figure("overhead that memtrace states", 100 * statistics.mean(stretches.stated), "%")


@contextlib.contextmanager
def setting(allocator: str, crowd: int) -> Iterator[tuple[Lab, dict[str, str], Bystanders]]:
    with new_lab() as lab:
        library = private_library(lab, allocator)
        yield lab, {"LD_PRELOAD": str(library)}, Bystanders(lab, library, crowd)


def measure_loop(threads: int, allocator: str, budget: str | None, crowd: int,
                 settings: Settings) -> Iterator[Figure]:
    with setting(allocator, crowd) as (lab, environment, _):
        busy = Busy(lab, environment, "--threads", str(threads))
        yield from throughput_figures(
            alternate(lab, busy.process, budget, settings,
                      lambda: {"rate": busy.rate(SLICE_SECONDS)}), budget)


def measure_redis(allocator: str, budget: str | None, crowd: int,
                  settings: Settings) -> Iterator[Figure]:
    with setting(allocator, crowd) as (lab, environment, _):
        redis = Redis(lab, environment)
        requests = round(redis.sets(100_000)["rate"] * SLICE_SECONDS)
        stretches = alternate(lab, redis.process, budget, settings, partial(redis.sets, requests),
                              redis.under_load)
    yield from throughput_figures(stretches, budget)
    latency = stretches.change("p99")
    yield Figure("p99 latency, untraced", latency.untraced, "ms")
    yield Figure("p99 latency, against untraced", latency.ratio, "x", 1.25, error=latency.error)


@contextlib.contextmanager
def on_cpus(cpus: set[int]) -> Iterator[None]:
    """For the processes that are started meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def measure_latency(allocator: str, cores: int, settings: Settings) -> Iterator[Figure]:
    """The server and its client share that many cores, and memtrace may use any."""
    cpus = set(sorted(os.sched_getaffinity(0))[:cores])
    with setting(allocator, 0) as (lab, environment, _):
        with on_cpus(cpus):
            redis = Redis(lab, environment)
            rate = redis.sets(200_000)["rate"] / 2

        def read() -> Reading:
            with on_cpus(cpus):
                return redis.latencies(rate, SLICE_SECONDS)

        @contextlib.contextmanager
        def settle() -> Iterator[None]:
            with on_cpus(cpus):
                client = lab.start(redis.steady_command(rate, 60))
            yield
            time.sleep(LATENCY_SETTLING_SECONDS)
            client.kill()

        stretches = alternate(lab, redis.process, None, settings, read, settle)
    yield Figure("requests a second", rate / 1000, "k")
    for name, limit in (("p99", 1.1), ("p99.9", 1.5)):
        latency = stretches.change(name)
        yield Figure(f"{name} latency, untraced", latency.untraced, "ms")
        yield Figure(f"{name} latency, against untraced", latency.ratio, "x", limit,
                     error=latency.error)
    yield Figure("overhead that memtrace states", 100 * statistics.mean(stretches.stated), "%")


SUBJECTS: dict[str, Callable[[str, str | None, int, Settings], Iterator[Figure]]] = {
    "loop1": partial(measure_loop, 1),
    "loop2": partial(measure_loop, 2),
    "redis": measure_redis,
}
CONDITIONS = (("default", None, 0), ("1pct", "1%", 0), ("crowd", None, CROWD))

ROWS = [
    *(Row(f"budget-{condition}-{subject}-{allocator}", partial(measure, allocator, budget, crowd))
      for condition, budget, crowd in CONDITIONS
      for subject, measure in SUBJECTS.items() for allocator in ALLOCATORS),
    *(Row(f"latency-{cores}-core-{allocator}", partial(measure_latency, allocator, cores))
      for cores in (1, 2) for allocator in ALLOCATORS),
]
