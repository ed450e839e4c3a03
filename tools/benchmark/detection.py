"""How often plain `memtrace -p PID` names the leak of a busy process, and only a real one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .figures import Figure, Row, Settings, trials
from .processes import new_lab
from .tracers import ALLOCATORS, Memtrace, preloading, site_of
from .workloads import Busy


@dataclass(frozen=True)
class Case:
    name: str
    options: tuple[str, ...]
    site: str | None
    seconds: int = 40
    repeated: bool = True


def suspects(case: Case, allocator: str, settings: Settings) -> list[str]:
    with new_lab() as lab:
        busy = Busy(lab, preloading(lab, allocator), *case.options)
        memtrace = Memtrace(lab, busy.process, heap=None)
        memtrace.run_for(case.seconds * settings.scale)
        return [site_of(stack) for stack in memtrace.report("--view", "leaks")["stacks"]]


def measure(case: Case, allocator: str, settings: Settings) -> Iterator[Figure]:
    runs = trials(settings, partial(suspects, case, allocator, settings),
                  settings.trials if case.repeated else 1)
    expected = [case.site] if case.site else []
    yield Figure(f"{'ranked first' if case.site else 'no suspect'}, of {len(runs)} runs",
                 sum(run[:1] == expected for run in runs), "",
                 at_least=math.ceil(len(runs) * 19 / 20))
    if case.site:
        yield Figure("runs with a false suspect", sum(bool(set(run) - {case.site}) for run in runs),
                     "")


CASES = [
    Case("1-in-2000", ("--leak", "2000"), "leak_small"),
    Case("callers", ("--leak", "2000", "--callers", "10"), "leak_small"),
    Case("large", ("--large-leak", "2000"), "leak_large"),
    Case("none", (), None),
    Case("rare", ("--leak", "20000"), "leak_small", seconds=600, repeated=False),
]

ROWS = [Row(f"leak-{case.name}-{allocator}", partial(measure, case, allocator), long=True)
        for case in CASES for allocator in ALLOCATORS]
