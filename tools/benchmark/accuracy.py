"""How near the estimates come to the truth, and whether their ranges contain it."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

from .figures import Figure, Row, Settings, trials
from .processes import Failure, new_lab
from .tracers import ALLOCATORS, Document, Memtrace, preloading, site_of
from .workloads import Busy, Loop

SAMPLE_BYTES = 64 * 1024
SAMPLES_WORTH = 200
LEAK_EVERY = 500


def alloc_shares(allocator: str, heap: str, seconds: float) -> dict[str, float]:
    with new_lab() as lab:
        memtrace = Memtrace(lab, Busy(lab, preloading(lab, allocator)).process, heap=heap)
        memtrace.run_for(seconds)
        report = memtrace.report("--view", "alloc")
    return {site_of(stack): 100 * stack["actual"] / report["view_total"]["actual"]
            for stack in report["stacks"][:5]}


def measure_shares(allocator: str, settings: Settings) -> Iterator[Figure]:
    exact = alloc_shares(allocator, "exact", 3 * settings.scale)
    windowed = alloc_shares(allocator, "windowed", 10 * settings.scale)
    if exact.keys() != Busy.SHARES.keys():
        raise Failure(f"exact tracing gave the stacks {list(exact)}")
    for site, share in exact.items():
        yield Figure(f"{site}, {share:.1f}% exact: points off", abs(windowed.get(site, 0) - share),
                     "", 5)


def contains(stack: Document, figure: str, truth: float) -> bool:
    bounds = stack["ranges"][figure]
    return bool(bounds["low"] <= truth <= bounds["high"])


def ranges_hold(allocator: str, heap: str, seconds: float) -> list[tuple[str, bool]]:
    """For each stated range of one run, what it is of and whether it contains the truth."""
    with new_lab() as lab:
        busy = Busy(lab, preloading(lab, allocator), "--leak", str(LEAK_EVERY))
        options = ["--sample-bytes", "4k"] if heap == "sampled" else []
        # Sampled ranges are a few thousandths wide, so the trace and the truth must span the very
        # same calls.
        with busy.process.stopped():
            memtrace = Memtrace(lab, busy.process, *options, heap=heap)
            before = busy.progress()
        time.sleep(seconds)
        with busy.process.stopped():
            memtrace.finish()
            allocations, leaks = (now - then for now, then in zip(busy.progress(), before))
        allocated, suspects = (memtrace.report("--view", view)["stacks"]
                               for view in ("alloc", "leaks"))
    size = Busy.USABLE_BYTES[allocator]
    verdicts = []
    for stack in allocated:
        site = site_of(stack)
        blocks = leaks if site == "leak_small" else (allocations - leaks) * Busy.SHARES[site]
        verdicts.append(("bytes allocated", contains(stack, "actual", blocks * size)))
        verdicts.append(("shares", contains(stack, "share", blocks / allocations)))
    for stack in suspects:
        leaked = leaks * size if site_of(stack) == "leak_small" else 0
        verdicts.append(("bytes leaked", contains(stack, "actual", leaked)))
        verdicts.append(("leak rates", contains(stack, "growth_per_second", leaked / seconds)))
    return verdicts


def measure_ranges(allocator: str, heap: str, settings: Settings) -> Iterator[Figure]:
    runs = trials(settings, partial(ranges_hold, allocator, heap, 20 * settings.scale),
                  settings.trials)
    for kind in ("bytes allocated", "shares", "bytes leaked", "leak rates"):
        verdicts = [held for run in runs for name, held in run if name == kind]
        if not verdicts:
            raise Failure(f"no range was stated for {kind}")
        yield Figure(f"{kind}: truth within, of {len(verdicts)} ranges",
                     100 * statistics.mean(verdicts), "%", at_least=90)


def sampled_error(allocator: str) -> float:
    blocks = SAMPLES_WORTH * SAMPLE_BYTES // Loop.KEPT_BYTES
    with new_lab() as lab:
        target = Loop(lab, preloading(lab, allocator)).process
        memtrace = Memtrace(lab, target, "--sample-bytes", str(SAMPLE_BYTES), heap="sampled")
        target.ask(f"keep 1 {blocks}")
        memtrace.finish()
        estimate: int = memtrace.report("--weight", "requested")["stacks"][0]["requested"]
    return 100 * abs(estimate / (blocks * Loop.KEPT_BYTES) - 1)


def measure_sampled(allocator: str, settings: Settings) -> Iterator[Figure]:
    """The standard error is 7%, so a right estimator is off by 15% once in thirty runs."""
    errors = [sampled_error(allocator) for _ in range(settings.trials)]
    yield Figure("error of the live bytes, median", statistics.median(errors), "%", 15)
    yield Figure(f"within 15%, of {len(errors)} runs", sum(error <= 15 for error in errors), "",
                 at_least=len(errors) * 9 // 10)


ROWS = [
    *(Row(f"shares-{allocator}", partial(measure_shares, allocator)) for allocator in ALLOCATORS),
    *(Row(f"sampled-live-{allocator}", partial(measure_sampled, allocator))
      for allocator in ALLOCATORS),
    *(Row(f"ranges-{heap}-{allocator}", partial(measure_ranges, allocator, heap), long=True)
      for heap in ("windowed", "sampled") for allocator in ALLOCATORS),
]
