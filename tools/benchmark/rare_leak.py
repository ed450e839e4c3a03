"""How soon a trace names the stack that loses 1 allocation in 2,000, among others of its size."""

import json
import statistics
from collections.abc import Iterator
from functools import partial

from .figures import Figure, Row, Settings, trials
from .processes import Failure, new_lab
from .tracers import ALLOCATORS, Memtrace, preloading, site_of
from .workloads import Busy

SHARE_OF_RUNS = 19 / 20


def seconds_to_name(allocator: str, options: tuple[str, ...], limit: int) -> int | None:
    with new_lab() as lab:
        busy = Busy(lab, preloading(lab, allocator), "--leak", "2000")
        memtrace = Memtrace(lab, busy.process, "-i", "1s", *options, heap=None)
        for second in range(1, limit + 1):
            memtrace.process.wait_until(lambda: memtrace.intervals() >= second, "interval")
            interval = json.loads(memtrace.json.read_text().splitlines()[second - 1])
            sites = {site_of(stack) for stack in interval["leaks"] or []
                     if stack["frames"] and not stack["frames"][0].get("label")}
            if sites - {"leak_small"}:
                raise Failure(f"it suspects {sites}")
            if sites:
                return second
    return None


def measure(allocator: str, options: tuple[str, ...], limit: int,
            settings: Settings) -> Iterator[Figure]:
    runs = trials(settings, partial(seconds_to_name, allocator, options, limit), settings.trials)
    named = [seconds for seconds in runs if seconds]
    yield Figure(f"runs of {len(runs)} that name it in {limit} s", len(named), "",
                 at_least=SHARE_OF_RUNS * len(runs))
    if named:
        yield Figure("time to name it, median", statistics.median(named), "s")


ROWS = [Row(f"rare-leak-{name}-{allocator}", partial(measure, allocator, options, limit), long=True)
        for name, options, limit in (("default", (), 5), ("half-percent", ("--budget", "0.5%"), 20))
        for allocator in ALLOCATORS]
