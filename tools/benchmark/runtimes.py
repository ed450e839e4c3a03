"""What memtrace costs a Python that never rests, beside py-spy and `memray attach`.

Stretches alternate as in the budget's rows. The program grows by small objects, so the default
trace has its watchpoints set. Its time is counted in ticks, since a shared core changes its speed
by far more than a tracer does.
"""

import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .budget import TRACED_STRETCHES, Stretches, read_stretch
from .figures import Figure, Row, Settings
from .processes import PATIENCE_S, Lab, Process, new_lab
from .tracers import Memtrace
from .workloads import PYTHON, SMALL_OBJECTS

# Scans have to find the growth before the watchpoints are set.
SETTLING_SECONDS = 4

# It starts a tracer, and gives what ends that.
Tracer = Callable[[Lab, Process], Callable[[], object]]


def sample_cpu(lab: Lab, target: Process) -> Callable[[], object]:
    return Memtrace(lab, target, "-q", heap="off").finish


def trace_by_default(lab: Lab, target: Process) -> Callable[[], object]:
    memtrace = Memtrace(lab, target, heap=None)
    time.sleep(SETTLING_SECONDS)
    return memtrace.finish


def peer(name: str) -> str:
    return str(Path(PYTHON).with_name(name))


def py_spy(lab: Lab, target: Process) -> Callable[[], object]:
    spy = lab.start([peer("py-spy"), "record", "--rate", "99", "--pid", str(target.pid), "--output",
                     str(lab.directory / "spy.svg")])
    spy.wait_for("Sampling process")
    return spy.interrupt


def memray(lab: Lab, target: Process) -> Callable[[], object]:
    run = partial(subprocess.run, check=True, capture_output=True, timeout=PATIENCE_S)
    run([peer("memray"), "attach", "--force", "--output", str(lab.directory / "memray.bin"),
         str(target.pid)])
    return partial(run, [peer("memray"), "detach", str(target.pid)])


def rate_of(counter: Path) -> dict[str, float]:
    before, began = struct.unpack("Qd", counter.read_bytes())
    time.sleep(1)
    after, ended = struct.unpack("Qd", counter.read_bytes())
    return {"rate": (after - before) / (ended - began)}


def loss(name: str, tracer: Tracer, at_most: float | None, settings: Settings) -> Figure:
    with new_lab() as lab:
        counter = lab.directory / "rounds"
        target = lab.start([*SMALL_OBJECTS, "flat_out", str(counter)])
        target.wait_for("ready\n")
        read = partial(read_stretch, partial(rate_of, counter), settings)
        stretches = Stretches([read()], [], [])
        for _ in range(max(2, settings.scaled(TRACED_STRETCHES))):
            finish = tracer(lab, target)
            stretches.traced.append(read())
            finish()
            stretches.untraced.append(read())
    change = stretches.change("rate")
    return Figure(f"throughput lost, {name}", 100 * (1 - change.ratio), "%", at_most,
                  error=100 * change.error)


def measure(ours: Tracer, at_most: float, peer_name: str, theirs: Tracer,
            settings: Settings) -> Iterator[Figure]:
    yield loss("memtrace", ours, at_most, settings)
    if Path(peer(peer_name)).exists():
        yield loss(peer_name, theirs, None, settings)
    else:
        print(f"  {peer(peer_name)} is missing: set MEMTRACE_BENCH_PYTHON to a Python that has it")


ROWS = [
    Row("python-cpu", partial(measure, sample_cpu, 1, "py-spy", py_spy)),
    Row("python-default", partial(measure, trace_by_default, 2, "memray", memray)),
]
