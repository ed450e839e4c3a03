"""Reading and writing recordings. tools/workloads/linked/recording.c makes them up."""

import json
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .figures import Figure, Row, Settings, medians
from .processes import PATIENCE_S, Failure, new_lab, output_of
from .tracers import MEMTRACE

RECORDING = "build/tools/recording"
DAY_INTERVALS = 8640
ACTIVE_STACKS = 1000
PEER_ALLOCATIONS = 1_000_000
ALLOCATIONS_A_ROW = 4


def seconds_of(*command: str) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return time.monotonic() - start


def megabytes_of(*command: str) -> float:
    """The highest RSS. A child of this process would start with the interpreter's."""
    run = subprocess.run(("/usr/bin/time", "-f", "%M", *command), check=True, text=True,
                         stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=PATIENCE_S)
    return int(run.stderr.splitlines()[-1]) * 1024 / 1e6


def make_day(directory: Path, intervals: int) -> str:
    path = str(directory / "day.db")
    output_of(RECORDING, path, "day", str(intervals), str(ACTIVE_STACKS))
    report = json.loads(output_of(MEMTRACE, "report", path, "--json"))
    if report["end_ns"] != intervals * 10**10:
        raise Failure("the report does not cover the whole recording")
    return path


def day(settings: Settings) -> Iterator[Figure]:
    with new_lab() as lab:
        path = make_day(lab.directory, settings.scaled(DAY_INTERVALS))
        page = lab.directory / "day.html"
        report = (MEMTRACE, "report", path)
        found = medians(settings, {
            "report": partial(seconds_of, *report),
            "leaks": partial(seconds_of, *report, "--view", "leaks"),
            "memory": partial(megabytes_of, *report),
        })
        yield Figure("recording", Path(path).stat().st_size / 1e6, "MB")
        yield Figure("report", found["report"], "s", 2)
        yield Figure("report --view leaks", found["leaks"], "s", 2)
        yield Figure("report's memory", found["memory"], "MB", 200)
        yield Figure("export --format html",
                     seconds_of(MEMTRACE, "export", path, "--format", "html", "-o", str(page)), "s")
        yield Figure("HTML file", page.stat().st_size / 1e6, "MB", 20)


def heaptrack_sqlite(directory: Path, rows: int) -> str:
    output_of("heaptrack", "-o", str(directory / "peer"), "/usr/bin/sqlite3", "-init", "/dev/null",
              ":memory:",
              "create table t(k text, v); create index i on t(k); "
              f"with recursive n(i) as (select 1 union all select i + 1 from n limit {rows}) "
              "insert into t select printf('key %d', i * 7919 % 100003), hex(i) from n;")
    for path in directory.glob("peer.*"):
        return str(path)
    raise Failure("heaptrack wrote no file")


def beside_heaptrack(settings: Settings) -> Iterator[Figure]:
    with new_lab() as lab:
        ours = make_day(lab.directory, settings.scaled(DAY_INTERVALS // 10))
        theirs = heaptrack_sqlite(lab.directory,
                                  settings.scaled(PEER_ALLOCATIONS // ALLOCATIONS_A_ROW))
        calls = output_of("heaptrack_print", theirs).split("\ncalls to allocation functions: ")[-1]
        found = medians(settings, {"ours": partial(seconds_of, MEMTRACE, "report", ours),
                                   "theirs": partial(seconds_of, "heaptrack_print", theirs)})
        yield Figure("sqlite3's allocations, in millions", int(calls.split()[0]) / 1e6, "")
        yield Figure("heaptrack_print", found["theirs"], "s")
        yield Figure("report on a tenth of a day", found["ours"], "s", round(found["theirs"], 3))


def timed_by_itself(*arguments: str | int) -> float:
    with new_lab() as lab:
        return float(output_of(RECORDING, str(lab.directory / "made.db"), *map(str, arguments)))


def scope_reports(settings: Settings) -> Iterator[Figure]:
    few = settings.scaled(2500)
    found = medians(settings, {"few": partial(timed_by_itself, "scope", few),
                               "many": partial(timed_by_itself, "scope", 10 * few)})
    yield Figure(f"six reports, all {few:,} stacks printed", found["few"], "ms", 50)
    yield Figure(f"six reports, all {10 * few:,} stacks printed", found["many"], "ms")
    # Caches and sorting take their share; quadratic work would give 100.
    yield Figure("ten times the stacks take", found["many"] / found["few"], "x", 15)


def burst(settings: Settings) -> Iterator[Figure]:
    run = partial(timed_by_itself, "burst", settings.scaled(2000), 2500)
    for name, microseconds in medians(settings, {"recording one snapshot": run}).items():
        yield Figure(name, microseconds, "us")


ROWS = [
    Row("reading-day", day),
    Row("reading-beside-heaptrack", beside_heaptrack),
    Row("reading-scope", scope_reports),
    Row("recording-burst", burst),
]
