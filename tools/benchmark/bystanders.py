"""What plain `memtrace -p PID` costs the processes that it does not trace."""

from collections.abc import Iterator
from functools import partial

from .budget import CROWD, SLICE_SECONDS, alternate, setting
from .figures import Figure, Row, Settings
from .tracers import ALLOCATORS
from .workloads import Busy


def measure(allocator: str, settings: Settings) -> Iterator[Figure]:
    operations = ("fork", "mmap", "library-mmap")
    with setting(allocator, CROWD) as (lab, environment, bystanders):
        stretches = alternate(
            lab, Busy(lab, environment).process, None, settings,
            lambda: {name: bystanders.time(name, SLICE_SECONDS / 3) for name in operations})
    for name in operations:
        change = stretches.change(name)
        yield Figure(f"{name}, untraced", change.untraced, "us")
        # "Within noise" is three standard errors.
        yield Figure(f"{name}, time added", 100 * (change.ratio - 1), "%",
                     round(300 * change.error, 1), error=100 * change.error)


ROWS = [Row(f"bystanders-{allocator}", partial(measure, allocator)) for allocator in ALLOCATORS]
