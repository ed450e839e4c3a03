"""What memtrace itself uses: memory, and CPU time for a drain."""

import contextlib
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .figures import Figure, Row, Settings, medians
from .processes import Failure, Lab, Process, new_lab, output_of
from .tracers import ALLOCATORS, Memtrace, preloading
from .workloads import Busy, Loop, Redis

MB = 1e6
BASE_BYTES = 128 * MB
BYTES_PER_BLOCK = 150
DRAINS = 30
DEFAULT_TRACE_MB = 48
SETTLING_S = 30
WATCHED_S = 10
READINGS_PER_S = 5


def field(text: str, name: str) -> int:
    found = re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def children_of(pid: int) -> list[int]:
    """Those of an attached memtrace: its guard."""
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def resident_bytes(pid: int) -> int:
    """The guard shares its other pages with memtrace."""
    rollups = [Path(f"/proc/{child}/smaps_rollup").read_text() for child in children_of(pid)]
    return 1024 * (field(Path(f"/proc/{pid}/status").read_text(), "VmRSS") +
                   sum(field(rollup, "Private_Dirty") for rollup in rollups))


def kernel_map_bytes(pid: int) -> int:
    sizes = {}
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            text = descriptor.read_text()
            if "map_type:" in text:
                sizes[field(text, "map_id")] = field(text, "memlock")
    return sum(sizes.values())


def cpu_nanoseconds(pid: int) -> int:
    """By each process's CPU clock, which counts its ended threads too."""
    return sum(time.clock_gettime_ns(~each << 3 | 2) for each in (pid, *children_of(pid)))


def memory_once(keys: int) -> tuple[int, int, int]:
    """Gives memtrace's RSS, its maps and the live blocks."""
    with new_lab() as lab:
        redis = Redis(lab)
        memtrace = Memtrace(lab, redis.process, "-i", "1s")
        redis.run(20_000)
        if keys:
            output_of("redis-benchmark", "-s", redis.socket, "-q", "-t", "set", "-P", "50",
                      "-n", str(keys), "-r", "1000000000")
        memtrace.wait_intervals(2)
        pid = memtrace.process.pid
        return resident_bytes(pid), kernel_map_bytes(pid), memtrace.finish()["live_blocks"]


def measure_memory(keys: int, settings: Settings) -> Iterator[Figure]:
    runs = [memory_once(round(keys * settings.scale)) for _ in range(settings.runs)]
    resident, maps, blocks = (statistics.median(column) for column in zip(*runs))
    yield Figure("live blocks", blocks / 1000, "k")
    yield Figure("RSS", resident / MB, "MB")
    yield Figure("kernel maps", maps / MB, "MB")
    yield Figure("together", (resident + maps) / MB, "MB",
                 round((BASE_BYTES + BYTES_PER_BLOCK * blocks) / MB, 1))


Start = Callable[[Lab, contextlib.ExitStack], Process]


def start_busy(allocator: str, *options: str) -> Start:
    return lambda lab, _: Busy(lab, preloading(lab, allocator), *options).process


def start_busy_redis(lab: Lab, stack: contextlib.ExitStack) -> Process:
    redis = Redis(lab)
    stack.enter_context(redis.under_load())
    return redis.process


def start_quiet_redis(lab: Lab, _: contextlib.ExitStack) -> Process:
    redis = Redis(lab)
    redis.run(20_000)
    return redis.process


def default_trace_once(start: Start, mode: str, scale: float) -> tuple[float, int, int]:
    """Gives the median RSS once the trace has settled, the maps, and the highest RSS of all."""
    with new_lab() as lab, contextlib.ExitStack() as stack:
        memtrace = Memtrace(lab, start(lab, stack), heap=None)
        pid = memtrace.process.pid
        readings = []
        for _ in range(round((SETTLING_S * scale + WATCHED_S) * READINGS_PER_S)):
            time.sleep(1 / READINGS_PER_S)
            readings.append(resident_bytes(pid))
        maps = kernel_map_bytes(pid)
        memtrace.finish()
        modes = memtrace.report()["heap_modes"]
        if mode not in modes:
            raise Failure(f"the process was traced in the modes {modes}, not {mode}")
    return statistics.median(readings[-WATCHED_S * READINGS_PER_S:]), maps, max(readings)


def measure_default_trace(start: Start, mode: str, settings: Settings) -> Iterator[Figure]:
    runs = [default_trace_once(start, mode, settings.scale) for _ in range(settings.runs)]
    resident, maps, highest = (statistics.median(column) for column in zip(*runs))
    yield Figure("RSS", resident / MB, "MB")
    yield Figure("kernel maps", maps / MB, "MB")
    yield Figure("together", (resident + maps) / MB, "MB", DEFAULT_TRACE_MB)
    yield Figure("together at most, with scans and first names", (highest + maps) / MB, "MB")


def drain_once(blocks: int) -> float:
    """Gives memtrace's CPU milliseconds per interval, while the target allocates a little."""
    with new_lab() as lab:
        target = Loop(lab).process
        memtrace = Memtrace(lab, target, "-i", "100ms", "--cpu", "off")
        target.ask(f"keep 1 {blocks}")
        target.ask("trickle 1 0")
        memtrace.wait_intervals(5)
        before, first = cpu_nanoseconds(memtrace.process.pid), memtrace.intervals()
        memtrace.wait_intervals(DRAINS)
        spent = cpu_nanoseconds(memtrace.process.pid) - before
        drains = memtrace.intervals() - first
        memtrace.finish()
        return spent / drains / 1e6


def measure_drain(settings: Settings) -> Iterator[Figure]:
    few = settings.scaled(100_000)
    costs = medians(settings, {f"CPU per interval, {blocks:,} live blocks":
                               partial(drain_once, blocks) for blocks in (few, 10 * few)})
    for name, cost in costs.items():
        yield Figure(name, cost, "ms")
    small, large = costs.values()
    yield Figure("at ten times the blocks", large / small, "x", 1.5)


ROWS = [
    Row("memory-redis-small", partial(measure_memory, 0)),
    Row("memory-redis-large", partial(measure_memory, 300_000)),
    *(Row(f"memory-default-{load}-{allocator}",
          partial(measure_default_trace, start_busy(allocator, *options), mode))
      for load, mode, options in (("busy", "windowed", ()), ("quiet", "exact", ("--quiet",)))
      for allocator in ALLOCATORS),
    Row("memory-default-busy-redis", partial(measure_default_trace, start_busy_redis, "windowed")),
    Row("memory-default-quiet-redis", partial(measure_default_trace, start_quiet_redis, "exact")),
    Row("drain", measure_drain),
]
