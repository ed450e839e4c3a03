"""For how long at a time the probes slow a busy process, going by its own progress."""

import signal
import statistics
import time
from collections.abc import Iterator
from functools import partial

from .figures import Figure, Row, Settings
from .processes import Failure, new_lab
from .tracers import ALLOCATORS, Memtrace, preloading, stated_overhead
from .workloads import Busy

POLL_SECONDS = 0.001
SLOW = 1 / 3  # of the untraced rate
PERF_EVENTS = "multi-links"


def slow_spells(busy: Busy, untraced_rate: float, seconds: float) -> list[float]:
    """Gives the length of each run of slow steps."""
    spells, was_slow = [], False
    then, done = time.monotonic(), busy.progress()[0]
    end = then + seconds
    while then < end:
        time.sleep(POLL_SECONDS)
        now, count = time.monotonic(), busy.progress()[0]
        if count == done:
            continue
        is_slow = count - done < SLOW * untraced_rate * (now - then)
        if is_slow and not was_slow:
            spells.append(0.0)
        if is_slow:
            spells[-1] += now - then
        then, done, was_slow = now, count, is_slow
    return spells


def fall_back(allocator: str, without: str = "") -> tuple[float, float]:
    """Gives the seconds for which the process was slow, and those that memtrace charged."""
    with new_lab() as lab:
        busy = Busy(lab, preloading(lab, allocator))
        rate = busy.rate(0.3)
        busy.process.child.send_signal(signal.SIGUSR1)
        memtrace = Memtrace(lab, busy.process, heap=None, without=without)
        time.sleep(1)
        busy.process.child.send_signal(signal.SIGUSR2)
        spells = slow_spells(busy, rate, 1)
        memtrace.finish()
        report = memtrace.report()
        if set(report["heap_modes"]) != {"exact", "windowed"} or not spells:
            raise Failure(f"it did not go from exact to windows:\n{memtrace.process.output()}")
    return max(spells), stated_overhead(report) * report["end_ns"] / 1e9


def measure_fall_back(allocator: str, settings: Settings) -> Iterator[Figure]:
    """The time includes up to 10 ms of the quiet process's last sleep."""
    times = [1000 * fall_back(allocator)[0] for _ in range(settings.runs)]
    yield Figure("slowed after turning busy, median", statistics.median(times), "ms", 100)
    yield Figure("the same, longest", max(times), "ms")


def measure_slow_fall_back(settings: Settings) -> Iterator[Figure]:
    runs = [fall_back("glibc", PERF_EVENTS) for _ in range(settings.runs)]
    yield Figure("slowed after turning busy, median",
                 1000 * statistics.median(slow for slow, _ in runs), "ms")
    yield Figure("cost that memtrace states, against that",
                 statistics.median(charged / slow for slow, charged in runs), "x", at_least=0.7)


def measure_windows(without: str, seconds: float, settings: Settings) -> Iterator[Figure]:
    seconds *= settings.scale
    with new_lab() as lab:
        busy = Busy(lab, preloading(lab, "glibc"))
        rate = busy.rate(1)
        untraced = slow_spells(busy, rate, seconds / 4)
        memtrace = Memtrace(lab, busy.process, heap=None, without=without)
        traced = slow_spells(busy, rate, seconds)
        windows = memtrace.finish()["windows"]
    if not windows:
        raise Failure("there was no window")
    longest = sorted(traced, reverse=True)[:windows]
    yield Figure("windows a minute", 60 * windows / seconds, "")
    yield Figure("slow spell of a window, median", 1000 * statistics.median(longest), "ms")
    yield Figure("longest slow spell", 1000 * longest[0], "ms")
    yield Figure("longest slow spell, untraced", 1000 * max(untraced, default=0), "ms")
    yield Figure("time spent slow, less the untraced share",
                 100 * (sum(traced) - 4 * sum(untraced)) / seconds, "%", 3)


ROWS = [
    *(Row(f"fall-back-{allocator}", partial(measure_fall_back, allocator))
      for allocator in ALLOCATORS),
    Row("fall-back-perf-events", measure_slow_fall_back),
    Row("stalls-multi-links", partial(measure_windows, "", 16)),
    Row("stalls-perf-events", partial(measure_windows, PERF_EVENTS, 60)),
]
