"""The budget beside forks, a real-time target, a stopped memtrace and many mappings."""

import json
import os
import statistics
from collections.abc import Iterator
from functools import partial

from .budget import SLICE_SECONDS, alternate, throughput_figures
from .figures import Figure, Row, Settings
from .processes import Failure, Lab, new_lab
from .tracers import Memtrace, preloading, stated_overhead

MAPPINGS = 60_000


class Strain:
    """tools/workloads/strain.c, which is quiet between commands."""

    def __init__(self, lab: Lab) -> None:
        self.process = lab.start(["build/tools/strain"], preloading(lab, "glibc"))
        self.process.wait_for("ready\n")

    def ask(self, command: str, number: float = 0) -> tuple[float, float]:
        first, second = self.process.ask(f"{command} {number}").split()
        return float(first), float(second)


def workers_once(seconds: float, options: tuple[str, ...]) -> tuple[float, float]:
    """Gives a worker's CPU time against that before and after the trace, and the stated cost."""
    with new_lab() as lab:
        strain = Strain(lab)
        before = strain.ask("workers", seconds / 2)[0]
        memtrace = Memtrace(lab, strain.process, *options, heap=None)
        traced = strain.ask("workers", seconds)[0]
        memtrace.process.interrupt()
        after = strain.ask("workers", seconds / 2)[0]
        return 2 * traced / (before + after), stated_overhead(memtrace.report())


def measure_workers(options: tuple[str, ...], settings: Settings) -> Iterator[Figure]:
    runs = [workers_once(6 * settings.scale, options) for _ in range(settings.runs)]
    slowdown, stated = (statistics.median(column) for column in zip(*runs))
    yield Figure("a worker's CPU time, against untraced", slowdown, "x", 1.1)
    yield Figure("overhead that memtrace states", 100 * stated, "%")


def measure_beside_forks(settings: Settings) -> Iterator[Figure]:
    seconds = 30 * settings.scale
    with new_lab() as lab:
        strain = Strain(lab)
        strain.ask("keep-forking")
        untraced = strain.ask("spin", seconds / 3)[0]
        memtrace = Memtrace(lab, strain.process, heap=None)
        traced = strain.ask("spin", seconds)[0]
        memtrace.process.interrupt()
        report = memtrace.report()
    yield Figure("time spent slow, less the untraced share", 100 * (traced - untraced), "%", 2)
    yield Figure("overhead that memtrace states", 100 * stated_overhead(report), "%")
    yield Figure("windows", report["totals"]["windows"], "", at_least=1)


def fork_rate(strain: Strain) -> dict[str, float]:
    before, began = strain.ask("count-forks")
    strain.ask("spin", SLICE_SECONDS)
    after, ended = strain.ask("count-forks")
    return {"rate": (after - before) / (ended - began)}


def measure_forks(settings: Settings) -> Iterator[Figure]:
    with new_lab() as lab:
        strain = Strain(lab)
        strain.ask("keep-forking")
        # What the children cost can put a window off for longer than a stretch.
        stretches = alternate(lab, strain.process, None, settings, partial(fork_rate, strain),
                              needs_window=False)
    yield from throughput_figures(stretches, None)


def spell_when_starved() -> float:
    with new_lab() as lab:
        strain = Strain(lab)
        memtrace = Memtrace(lab, strain.process, heap=None)
        for pid in (strain.process.pid, memtrace.process.pid):
            for thread in os.listdir(f"/proc/{pid}/task"):
                os.sched_setaffinity(int(thread), {0})
        strain.ask("real-time", 50)
        return strain.ask("spin", 2)[1]


def spell_when_stopped() -> float:
    with new_lab() as lab:
        strain = Strain(lab)
        with Memtrace(lab, strain.process, heap=None).process.stopped():
            return strain.ask("spin", 1)[1]


def measure_spells(real_time: bool, settings: Settings) -> Iterator[Figure]:
    run = spell_when_starved if real_time else spell_when_stopped
    times = [1000 * run() for _ in range(settings.runs)]
    yield Figure("slowed after turning busy, median", statistics.median(times), "ms", 100)
    yield Figure("the same, longest", max(times), "ms", 100)


def first_window_once() -> float:
    with new_lab() as lab:
        strain = Strain(lab)
        strain.ask("map", MAPPINGS)
        memtrace = Memtrace(lab, strain.process, "-i", "250ms", heap=None)
        strain.ask("spin", 8)
        memtrace.process.interrupt()
        for line in memtrace.json.read_text().splitlines():
            interval = json.loads(line)
            if interval["totals"]["windows"]:
                return float(interval["end_ns"]) / 1e9
    raise Failure("there was no window")


def measure_mappings(settings: Settings) -> Iterator[Figure]:
    times = [first_window_once() for _ in range(settings.runs)]
    yield Figure("until the first window, median", statistics.median(times), "s", 5)
    yield Figure("the same, longest", max(times), "s")


ROWS = [
    Row("strain-workers", partial(measure_workers, ())),
    Row("strain-followed-workers", partial(measure_workers, ("--follow",))),
    Row("strain-beside-forks", measure_beside_forks),
    Row("strain-forks", measure_forks),
    Row("strain-real-time", partial(measure_spells, True)),
    Row("strain-stopped", partial(measure_spells, False)),
    Row("strain-mappings", measure_mappings),
]
