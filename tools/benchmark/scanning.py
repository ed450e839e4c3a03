"""What a scan of 600 MB in 3 million blocks under churn costs the target and memtrace."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from .figures import Figure, Row, Settings
from .processes import Failure, Lab, new_lab, output_of
from .tracers import ALLOCATORS, MEMTRACE, preloading

BLOCKS = 3_000_000
MB = 1e6
# The bound of each allocator's census, and whether its metadata has been found by then.
CENSUS_BOUNDS = {"glibc": (1.5, False), "jemalloc": (0.2, True)}


@dataclass(frozen=True)
class Lap:
    rate: float
    stall_ms: float
    mapping_ms: float


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    heap_bytes: int
    share_found: float


def on_core(index: int, *command: str) -> list[str]:
    cores = sorted(os.sched_getaffinity(0))
    return ["taskset", "-c", str(cores[index]), *command]


class LargeHeap:
    """It runs on the first core, and its scans on the last."""

    def __init__(self, lab: Lab, environment: Mapping[str, str], blocks: int,
                 chain: int = 1) -> None:
        self.blocks = blocks
        preload = [f"{name}={value}" for name, value in environment.items()]
        self.process = lab.start(
            on_core(0, "env", *preload, "build/tools/large-heap", str(blocks), str(chain)))
        self.process.wait_for("ready\n")

    def lap(self) -> Lap:
        return Lap(*map(float, self.process.ask("lap").split()))

    def scan(self) -> Cost:
        """A scan that left work undone must not pass for a cheap one."""
        began = time.monotonic()
        command = on_core(-1, MEMTRACE, "scan", "--json", "-p", str(self.process.pid))
        with subprocess.Popen(command, stdout=subprocess.PIPE) as memtrace:
            assert memtrace.stdout
            report = memtrace.stdout.read()
            _, memtrace.returncode, usage = os.wait4(memtrace.pid, 0)
        scan = json.loads(report)["scan"] if memtrace.returncode == 0 else None
        if not scan or scan["lost_blocks"] is None or scan["in_use_blocks"] < 0.99 * self.blocks:
            raise Failure(f"the scan was not whole: {scan and scan['notes']}")
        return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime,
                    1024 * usage.ru_maxrss, scan["in_use_bytes"],
                    scan["lost_blocks"] / -(-self.blocks // 1000))


def median_of(runs: Sequence[object], name: str) -> float:
    return float(statistics.median(getattr(run, name) for run in runs))


def measure_target(allocator: str, settings: Settings) -> Iterator[Figure]:
    """Each scan is followed by as long a time without one."""
    scanned, control = [], []
    with new_lab() as lab:
        heap = LargeHeap(lab, preloading(lab, allocator), settings.scaled(BLOCKS))
        time.sleep(settings.stretch)
        for _ in range(settings.runs):
            heap.lap()
            seconds = heap.scan().seconds
            scanned.append(heap.lap())
            time.sleep(seconds)
            control.append(heap.lap())
    for what, name in (("stall", "stall_ms"), ("mmap and munmap", "mapping_ms")):
        during, without = median_of(scanned, name), median_of(control, name)
        yield Figure(f"longest {what} in a scan", during, "ms")
        yield Figure("the same without a scan", without, "ms")
        yield Figure("added by the scan", during - without, "ms", 1)
    losses = [100 * (1 - one.rate / other.rate) for one, other in zip(scanned, control)]
    error = statistics.stdev(losses) / len(losses) ** 0.5 if len(losses) > 1 else None
    yield Figure("throughput lost in a scan", statistics.mean(losses), "%", 1, error=error)


def measure_census(allocator: str, settings: Settings) -> Iterator[Figure]:
    with new_lab() as lab:
        heap = LargeHeap(lab, preloading(lab, allocator), settings.scaled(BLOCKS))
        runs = [output_of(*on_core(-1, "build/tools/census", str(heap.process.pid))).split()
                for _ in range(settings.runs)]
    reading, first, later, blocks = (statistics.median(map(float, each)) for each in zip(*runs))
    if blocks < 0.99 * heap.blocks:
        raise Failure(f"the census found only {blocks:.0f} blocks")
    bound, is_later = CENSUS_BOUNDS[allocator]
    yield Figure("CPU for reading the heap", reading, "s")
    yield Figure("a first census, against that", first / reading, "x", None if is_later else bound)
    yield Figure("a later census, against that", later / reading, "x", bound)


def scan_costs(allocator: str, blocks: int, runs: int, chain: int = 1) -> list[Cost]:
    with new_lab() as lab:
        heap = LargeHeap(lab, preloading(lab, allocator), blocks, chain)
        return [heap.scan() for _ in range(runs)]


def sanitizer_pause(blocks: int, runs: int, chain: int) -> float:
    with new_lab() as lab:
        heap = LargeHeap(lab, {"LD_PRELOAD": "liblsan.so.0",
                               "LSAN_OPTIONS": f"symbolize=0:log_path={lab.directory}/report"},
                         blocks, chain)
        return statistics.median(float(heap.process.ask("check")) for _ in range(runs))


def measure_whole(allocator: str, settings: Settings, chain: int = 1) -> Iterator[Figure]:
    """With chains, pointers move all over the heap and not only in one table."""
    costs = scan_costs(allocator, settings.scaled(BLOCKS), settings.runs, chain)
    pause = sanitizer_pause(settings.scaled(BLOCKS), settings.runs, chain)
    heap_mb = median_of(costs, "heap_bytes") / MB
    yield Figure("heap", heap_mb, "MB")
    yield Figure("time for a whole scan", median_of(costs, "seconds"), "s")
    yield Figure("its CPU", median_of(costs, "cpu_seconds"), "s")
    yield Figure("LeakSanitizer's pause", pause, "s")
    yield Figure("CPU against that pause", median_of(costs, "cpu_seconds") / pause, "x", 5)
    yield Figure("memtrace's peak memory", median_of(costs, "peak_bytes") / MB, "MB",
                 round(64 + heap_mb / 10))
    shares = [100 * cost.share_found for cost in costs]
    yield Figure("called lost, of those that are; least", min(shares), "%", at_least=98)
    yield Figure("the same; most", max(shares), "%", 100)


def measure_tenfold(allocator: str, settings: Settings) -> Iterator[Figure]:
    small = scan_costs(allocator, settings.scaled(BLOCKS), settings.runs)
    large = scan_costs(allocator, settings.scaled(10 * BLOCKS), min(settings.runs, 3))
    for what, name in (("time", "seconds"), ("CPU", "cpu_seconds"), ("memory", "peak_bytes")):
        yield Figure(f"{what} at ten times the heap",
                     median_of(large, name) / median_of(small, name), "x", 12)


MEASURES: dict[str, Callable[[str, Settings], Iterator[Figure]]] = {
    "target": measure_target, "census": measure_census, "whole": measure_whole,
    "chains": partial(measure_whole, chain=4), "tenfold": measure_tenfold}
ROWS = [Row(f"scan-{name}-{allocator}", partial(measure, allocator))
        for name, measure in MEASURES.items()
        for allocator in ALLOCATORS]
