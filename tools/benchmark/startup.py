"""The time from memtrace's start to `memtrace: tracing`."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .figures import Figure, Row, Settings, medians
from .processes import Lab, Process, new_lab
from .tracers import Memtrace
from .workloads import Loop, Redis


def redis(lab: Lab) -> Process:
    return Redis(lab).process


def clang(lab: Lab) -> Process:
    """A compiler that waits for its source, with libLLVM mapped."""
    process = lab.start(["clang", "-fsyntax-only", "-x", "c", "-"])
    call = Path(f"/proc/{process.pid}/syscall")
    process.wait_until(lambda: call.read_text().startswith("0 0x0 "), "read of its input")
    return process


def many_libraries(lab: Lab) -> Process:
    return Loop(lab, program="many-libraries").process


def run_once(start: Callable[[Lab], Process]) -> float:
    with new_lab() as lab:
        target = start(lab)
        began = time.monotonic()
        memtrace = Memtrace(lab, target)
        taken = time.monotonic() - began
        memtrace.finish()
        return taken


def measure(start: Callable[[Lab], Process], limit: float, settings: Settings) -> Iterator[Figure]:
    for name, seconds in medians(settings, {"until tracing": partial(run_once, start)}).items():
        yield Figure(name, seconds, "s", limit)


ROWS = [
    Row("startup-redis", partial(measure, redis, 1)),
    Row("startup-clang", partial(measure, clang, 3)),
    Row("startup-300-libraries", partial(measure, many_libraries, 3)),
]
