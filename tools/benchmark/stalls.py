"""For how long the probes slow a busy process, going by its own clock."""

import signal
import statistics
import time
from collections.abc import Iterator
from functools import partial

from .figures import Figure, Row, Settings
from .processes import Failure, new_lab
from .spells import INTERRUPT, SLOW, STOP, Period, TimedBusy
from .tracers import ALLOCATORS, Memtrace, preloading, stated_overhead

PERF_EVENTS = "multi-links"
EASED_AFTER_SECONDS = 240


def fall_back(allocator: str, without: str = "") -> tuple[float, float]:
    """Gives the seconds for which the process was slow, and those that memtrace charged."""
    with new_lab() as lab:
        busy = TimedBusy(lab, preloading(lab, allocator))
        time.sleep(0.3)
        busy.process.child.send_signal(signal.SIGUSR1)
        memtrace = Memtrace(lab, busy.process, heap=None, without=without)
        time.sleep(1)
        busy.process.child.send_signal(signal.SIGUSR2)
        spells = busy.watch(1).lengths(SLOW)
        memtrace.finish()
        report = memtrace.report()
        if set(report["heap_modes"]) != {"exact", "windowed"} or not spells:
            raise Failure(f"it did not go from exact to windows:\n{memtrace.process.output()}")
    return max(spells), stated_overhead(report) * report["end_ns"] / 1e9


def measure_fall_back(allocator: str, settings: Settings) -> Iterator[Figure]:
    times = [1000 * fall_back(allocator)[0] for _ in range(settings.runs)]
    yield Figure("slowed after turning busy, median", statistics.median(times), "ms", 100)
    yield Figure("the same, longest", max(times), "ms")


def measure_slow_fall_back(settings: Settings) -> Iterator[Figure]:
    runs = [fall_back("glibc", PERF_EVENTS) for _ in range(settings.runs)]
    yield Figure("slowed after turning busy, median",
                 1000 * statistics.median(slow for slow, _ in runs), "ms")
    yield Figure("cost that memtrace states, against that",
                 statistics.median(charged / slow for slow, charged in runs), "x", at_least=0.7)


def time_lost(traced: Period, untraced: list[Period]) -> float:
    """The length of an interrupt changes with the host's load, but their number does not. Stops
    come in bursts, which the median of the untraced seconds leaves out."""
    usual_rate = statistics.median(period.interrupt_rate() for period in untraced)
    return traced.lost_share(INTERRUPT) * (1 - usual_rate / traced.interrupt_rate()) + sum(
        traced.lost_share(kind) - statistics.median(period.lost_share(kind) for period in untraced)
        for kind in (STOP, SLOW))


def measure_windows(allocator: str, without: str, longest_ms: float,
                    settings: Settings) -> Iterator[Figure]:
    seconds = 20 * settings.scale
    with new_lab() as lab:
        busy = TimedBusy(lab, preloading(lab, allocator), "--leak", "2000")
        untraced = [busy.watch(seconds / 16) for _ in range(4)]
        memtrace = Memtrace(lab, busy.process, heap=None, without=without)
        traced = busy.watch(seconds)
        memtrace.finish()
        untraced += [busy.watch(seconds / 16) for _ in range(4)]
        stated = stated_overhead(memtrace.report())
    # Setting breakpoints makes spells of its own, which are far shorter than a window's.
    spells = [1000 * length for length in traced.lengths(SLOW) if length > 0.0005]
    if len(spells) < 2:
        raise Failure("there were too few windows")
    lost = time_lost(traced, untraced)
    yield Figure("slow spells a minute", 60 * len(spells) / seconds, "")
    yield Figure("slow spell, median", statistics.median(spells), "ms")
    yield Figure("slow spell, 95th percentile", spells[len(spells) * 95 // 100], "ms")
    yield Figure("longest slow spell", spells[-1], "ms", longest_ms)
    yield Figure("longest stop", 1000 * max(traced.lengths(STOP), default=0), "ms")
    yield Figure("longest spell or stop, untraced",
                 1000 * max((length for period in untraced for length, _ in period.spells),
                            default=0), "ms")
    yield Figure("time lost", 100 * lost, "%", 3)
    yield Figure("overhead that memtrace states, less that", 100 * (stated - lost), "%", 0.5, -0.5)


def measure_easing(options: tuple[str, ...], settings: Settings) -> Iterator[Figure]:
    with new_lab() as lab:
        busy = TimedBusy(lab, preloading(lab, "glibc"), *options)
        memtrace = Memtrace(lab, busy.process, heap=None)
        first = busy.watch(20)
        time.sleep(EASED_AFTER_SECONDS * settings.scale)
        later = busy.watch(20)
        memtrace.finish()
    yield Figure("time in slow spells, at first", 100 * first.lost_share(SLOW), "%")
    yield Figure("the same, later", 100 * later.lost_share(SLOW), "%",
                 round(50 * first.lost_share(SLOW), 2))


ROWS = [
    *(Row(f"fall-back-{allocator}", partial(measure_fall_back, allocator))
      for allocator in ALLOCATORS),
    Row("fall-back-perf-events", measure_slow_fall_back),
    *(Row(f"stalls-{name}-{allocator}", partial(measure_windows, allocator, without, longest_ms))
      for name, without, longest_ms in (("multi-links", "", 2), ("perf-events", PERF_EVENTS, 20))
      for allocator in ALLOCATORS),
    Row("easing-flat", partial(measure_easing, ()), long=True),
    Row("easing-leak", partial(measure_easing, ("--leak", "2000")), long=True),
]
