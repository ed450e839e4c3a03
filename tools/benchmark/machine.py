"""Sampling a whole cgroup: what it costs, whether that lasts, and whether a leak is found."""

import contextlib
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from .figures import Figure, Row, Settings, trials
from .footprint import MB, cpu_nanoseconds, kernel_map_bytes, resident_bytes
from .processes import PATIENCE_S, Failure, Lab, Process, new_lab, output_of
from .tracers import MEMTRACE, Memtrace, site_of

NEWCOMERS_PER_SECOND = 20
FEW, MANY = 50, 500
COST_SECONDS = 20
HUNT_SECONDS = 120
SOAK_READINGS = 120
# Flat is no more than this from the second quarter of the soak to the last.
FLAT = 1.1


@contextlib.contextmanager
def new_cgroup() -> Iterator[tuple[Lab, Path]]:
    """It lies below our own, whose limits therefore still hold."""
    mounts = output_of("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").splitlines()
    own = Path("/proc/self/cgroup").read_text().partition("0::")[2].splitlines()[0]
    group = Path(tempfile.mkdtemp(prefix="memtrace-bench.", dir=mounts[0] + own))
    try:
        with new_lab() as lab:
            yield lab, group
    finally:
        deadline = time.monotonic() + PATIENCE_S
        while "populated 1" in (group / "cgroup.events").read_text() and \
                time.monotonic() < deadline:
            time.sleep(0.02)
        group.rmdir()


def start_in(lab: Lab, group: Path, command: Sequence[str]) -> Process:
    process = lab.start(["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(group),
                         *command])
    process.wait_for("ready\n")
    return process


def start_crowd(lab: Lab, group: Path, residents: int) -> None:
    start_in(lab, group, ["build/tools/crowd", str(residents), str(NEWCOMERS_PER_SECOND)])


def group_nanoseconds(group: Path) -> int:
    return int((group / "cpu.stat").read_text().partition("usage_usec")[2].split()[0]) * 1000


def memory_bytes(pid: int) -> int:
    return resident_bytes(pid) + kernel_map_bytes(pid)


def cost_once(residents: int, seconds: float) -> tuple[float, ...]:
    """Gives the percent of a core that memtrace and the crowd use, and memtrace's megabytes."""
    with new_cgroup() as (lab, group):
        start_crowd(lab, group, residents)
        memtrace = Memtrace(lab, group, heap=None)
        pid = memtrace.process.pid
        memtrace.wait_intervals(1)
        began, ours, theirs = time.monotonic_ns(), cpu_nanoseconds(pid), group_nanoseconds(group)
        memtrace.wait_intervals(max(1, round(seconds / 5)))
        percent = 100 / (time.monotonic_ns() - began)
        work = group_nanoseconds(group) - theirs
        cost = (cpu_nanoseconds(pid) - ours) * percent, work * percent, memory_bytes(pid) / MB
        memtrace.finish()
        folded = output_of(MEMTRACE, "export", memtrace.recording, "--view", "cpu",
                           "--format", "folded", "-o", "-")
        if sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()) < work / 2:
            raise Failure("memtrace saw too little of the cgroup's CPU time")
        return cost


def measure_cost(settings: Settings) -> Iterator[Figure]:
    costs = {}
    for residents in (FEW, MANY):
        runs = [cost_once(residents, COST_SECONDS * settings.scale) for _ in range(settings.runs)]
        cpu, work, memory = costs[residents] = [statistics.median(each) for each in zip(*runs)]
        yield Figure(f"{residents} processes, their CPU", work, "%")
        yield Figure(f"{residents} processes, memtrace's CPU", cpu, "%", 2)
        yield Figure(f"{residents} processes, RSS and kernel maps", memory, "MB", 200)
    cpu, work, memory = (many / few for few, many in zip(costs[FEW], costs[MANY]))
    yield Figure("growth of memtrace's CPU, beside theirs", cpu, "x", round(work, 1))
    yield Figure("growth of its memory, beside their number", memory, "x", MANY / FEW)


def hunt_once(seconds: float) -> tuple[bool, bool]:
    """Whether the leak is ranked first, and whether anything else is a suspect."""
    with new_cgroup() as (lab, group):
        busy = ["build/tools/busy", "--cache", "2000"]
        # Each calibrates its pace at its start, which the others would disturb.
        others = [start_in(lab, group, [*busy, "--quiet"]) for _ in range(FEW)]
        leaker = start_in(lab, group, [*busy, "--leak", "100"])
        for process in others:
            process.child.send_signal(signal.SIGUSR2)
        memtrace = Memtrace(lab, group, heap="auto")
        memtrace.run_for(seconds)
        right = [(stack["pid"], site_of(stack)) == (leaker.pid, "leak_small")
                 for stack in memtrace.report("--view", "leaks")["stacks"]]
        return right[:1] == [True], not all(right)


def measure_hunt(settings: Settings) -> Iterator[Figure]:
    runs = trials(settings, partial(hunt_once, HUNT_SECONDS * settings.scale), settings.runs)
    yield Figure(f"ranked first, of {len(runs)} runs", sum(first for first, _ in runs), "",
                 at_least=len(runs))
    yield Figure("runs with a false suspect", sum(wrong for _, wrong in runs), "")


def disk_bytes(paths: Iterator[Path]) -> int:
    total = 0
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            total += path.lstat().st_size
    return total


def measure_soak(settings: Settings) -> Iterator[Figure]:
    seconds = settings.soak_seconds
    with new_cgroup() as (lab, group):
        start_crowd(lab, group, MANY)
        flames = lab.directory / "flames"
        memtrace = Memtrace(lab, group, "-q", "--keep", f"{round(seconds * 100)}ms",
                            "-i", f"{round(min(5, seconds / 60) * 1000)}ms",
                            "--flame-dir", str(flames), heap=None)
        pid, recording = memtrace.process.pid, Path(memtrace.recording).name
        readings = []
        for _ in range(SOAK_READINGS):
            time.sleep(seconds / SOAK_READINGS)
            readings.append({
                ("RSS and kernel maps", "MB"): memory_bytes(pid) / MB,
                ("descriptors", ""): len(os.listdir(f"/proc/{pid}/fd")),
                ("recording", "MB"): disk_bytes(lab.directory.glob(f"{recording}*")) / MB,
                ("flame graphs", "MB"): disk_bytes(flames.iterdir()) / MB})
        memtrace.finish()
    quarter = SOAK_READINGS // 4
    for name, unit in readings[0]:
        early, late = (statistics.median(reading[name, unit] for reading in part)
                       for part in (readings[quarter:2 * quarter], readings[-quarter:]))
        yield Figure(f"{name}, last quarter", late, unit)
        yield Figure(f"{name}, against the second", late / early, "x", FLAT)


ROWS = [
    Row("cgroup-cost", measure_cost),
    Row("cgroup-leak", measure_hunt, long=True),
    Row("cgroup-soak", measure_soak, long=True),
]
