"""What exact tracing costs against empty probes, and what `new` costs against `malloc`.

The machine's speed changes by more than these differ. So what is compared takes short turns, and
a figure is the median of the ratios within a round of turns.
"""

import statistics
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from .figures import Figure, Row, Settings
from .processes import Failure, new_lab
from .tracers import ALLOCATORS, LIBRARIES, Memtrace, preloading
from .workloads import Loop

PAIRS_PER_TURN = 20_000
ROUNDS_PER_RUN = 7
FORMS_OF_NEW = ("new", "new-unsized", "new-array", "new-nothrow", "new-aligned")

Rounds = list[dict[str, float]]


def take_turns(settings: Settings, kinds: Mapping[str, Callable[[int], float]]) -> Rounds:
    return [{name: run(settings.scaled(PAIRS_PER_TURN)) for name, run in kinds.items()}
            for _ in range(settings.runs * ROUNDS_PER_RUN)]


def time_of(rounds: Rounds, name: str) -> Figure:
    return Figure(f"{name}, per operation", statistics.median(each[name] for each in rounds), "us")


def ratio_of(rounds: Rounds, name: str, base: str, at_most: float | None) -> Figure:
    return Figure(f"{name} against {base}",
                  statistics.median(each[name] / each[base] for each in rounds), "x", at_most)


def check_count(memtrace: Memtrace, settings: Settings, turns: int) -> None:
    made, seen = turns * settings.scaled(PAIRS_PER_TURN), memtrace.finish()["allocations"]
    if seen < made:
        raise Failure(f"memtrace saw {seen} of {made} allocations")


def measure_floor(allocator: str, settings: Settings) -> Iterator[Figure]:
    # Each has its own copy of the library, or a hit in one would pass the other's link too.
    with new_lab() as lab, new_lab() as other_lab:
        traced = Loop(lab, preloading(lab, allocator))
        probed = Loop(other_lab, preloading(other_lab, allocator))
        other_lab.start(["build/tools/idle-probes", str(probed.process.pid)]).wait_for("ready\n")
        memtrace = Memtrace(lab, traced.process, "--cpu", "off")
        rounds = take_turns(settings, {"empty probes": probed.run, "memtrace": traced.run})
        check_count(memtrace, settings, len(rounds))
    yield time_of(rounds, "empty probes")
    yield time_of(rounds, "memtrace")
    yield ratio_of(rounds, "memtrace", "empty probes", 1.25)


def measure_new(allocator: str, settings: Settings) -> Iterator[Figure]:
    calls = ("malloc", *FORMS_OF_NEW)
    with new_lab() as lab:
        loop = Loop(lab, preloading(lab, allocator))
        memtrace = Memtrace(lab, loop.process, "--cpu", "off")
        rounds = take_turns(settings, {call: partial(loop.time, call) for call in calls})
        check_count(memtrace, settings, len(rounds) * len(calls))
    yield time_of(rounds, "malloc")
    for form in FORMS_OF_NEW:
        yield ratio_of(rounds, form, "malloc", 1.5)


ROWS = [
    *(Row(f"exact-floor-{allocator}", partial(measure_floor, allocator))
      for allocator in ALLOCATORS),
    *(Row(f"exact-new-{allocator}", partial(measure_new, allocator)) for allocator in LIBRARIES),
]
