"""How near the estimates come to the truth, and whether their ranges contain it."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

from .figures import Figure, Row, Settings, trials
from .processes import Failure, new_lab
from .tracers import ALLOCATORS, Document, Memtrace, preloading, site_of, stated_range
from .workloads import Busy, Loop

SAMPLE_BYTES = 64 * 1024
SAMPLES_WORTH = 200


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


def ranges_hold(allocator: str, heap: str, seconds: float) -> list[tuple[str, bool]]:
    """For each stated range of one run, its view and whether it contains the truth."""
    with new_lab() as lab:
        busy = Busy(lab, preloading(lab, allocator), "--leak", "2000")
        memtrace = Memtrace(lab, busy.process, heap=heap)
        before = busy.progress()
        time.sleep(seconds)
        allocations, leaks = (now - then for now, then in zip(busy.progress(), before))
        memtrace.finish()
        size = Busy.USABLE_BYTES[allocator]
        truths = {site: (allocations - leaks) * share * size for site, share in Busy.SHARES.items()}
        truths["leak_small"] = leaks * size
        stacks = [(view, stack) for view in ("alloc", "leaks")
                  for stack in memtrace.report("--view", view)["stacks"]]
    return [(view, contains(stack, truths[site_of(stack)])) for view, stack in stacks
            if stated_range(stack) and (view == "alloc" or site_of(stack) == "leak_small")]


def contains(stack: Document, truth: float) -> bool:
    bounds = stated_range(stack)
    return bounds is not None and bounds[0] <= truth <= bounds[1]


def measure_ranges(allocator: str, heap: str, settings: Settings) -> Iterator[Figure]:
    runs = trials(settings, partial(ranges_hold, allocator, heap, 20 * settings.scale),
                  settings.trials)
    for view in ("alloc", "leaks"):
        verdicts = [held for run in runs for name, held in run if name == view]
        if verdicts:
            yield Figure(f"{view}: of {len(verdicts)} ranges, contain the truth",
                         100 * statistics.mean(verdicts), "%", at_least=90)
        elif view == "alloc":
            raise Failure("no range was stated")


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
