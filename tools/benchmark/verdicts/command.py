"""Selects rows of the table, and runs several of them at a time."""

import argparse
import contextlib
import fnmatch
import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ..processes import Failure
from ..tracers import MEMTRACE
from .judge import Outcome, Result, judge
from .run import RECORDING, trace
from .summary import HEADING, row_line, run_line, size_lines
from .table import Case, all_cases

JOBS_PER_CORE = 4
# A trace needs most of its CPU time at its start, and its scans use only what is spare.
SECONDS_BETWEEN_STARTS = 1


def parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(
        prog="tools/bench verdicts",
        epilog="Each run prints a letter for each interval: R for right, . for missed and X for "
               "misled. Exits 1 when a run misleads at its end, or fails.")
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="ROW",
                        help="a row's name, its start, or a pattern with *; default: all")
    parser.add_argument("--skip", action="append", default=[], metavar="ROW",
                        help="leave out these rows; may be repeated")
    parser.add_argument("--list", action="store_true", help="print the rows' names")
    parser.add_argument("--long", action="store_true", help="include the rows that fill a core")
    parser.add_argument("--runs", type=int, default=1, help="runs of each row (1)")
    parser.add_argument("--jobs", type=int, default=JOBS_PER_CORE * len(os.sched_getaffinity(0)),
                        help=f"runs at a time ({JOBS_PER_CORE} a core); a database counts as 2, "
                             "and a row that fills a core as 8")
    parser.add_argument("--seconds", type=int, default=30, help="length of a trace (30)")
    parser.add_argument("--options", type=shlex.split, default=[],
                        help="more options for memtrace, as in --options='--budget 0.5%% -i 1s'")
    parser.add_argument("--memtrace", default=MEMTRACE, metavar="FILE", help="the program to run")
    folders = parser.add_mutually_exclusive_group()
    folders.add_argument("--keep", type=Path, metavar="DIR",
                         help="keep each run's recording, output and truth in DIR/ROW.RUN")
    folders.add_argument("--replay", type=Path, metavar="DIR",
                         help="trace nothing, and judge the recordings that --keep left; the "
                              "intervals' verdicts stay those of the trace")
    options = parser.parse_intermixed_args(arguments)
    if min(options.runs, options.jobs, options.seconds) < 1:
        parser.error("--runs, --jobs and --seconds must be positive")

    def matches(case: Case, patterns: list[str]) -> bool:
        return any(fnmatch.fnmatch(case.name, pattern + "*") for pattern in patterns)

    cases = [replace(case, seconds=options.seconds) for case in all_cases()
             if matches(case, options.patterns) and not matches(case, options.skip) and
             (options.long or options.list or not case.long)]
    if not cases:
        parser.error("no such row: see --list, and --long")
    return options, cases


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.cancelled = threading.Event()
        self.free_jobs = threading.Semaphore(options.jobs)
        self.turn = threading.Lock()

    @contextlib.contextmanager
    def jobs_for(self, case: Case) -> Iterator[None]:
        count = min(case.load, self.options.jobs)
        with self.turn:
            for _ in range(count):
                self.free_jobs.acquire()
            self.cancelled.wait(SECONDS_BETWEEN_STARTS)
        try:
            yield
        finally:
            self.free_jobs.release(count)

    def run(self, case: Case, folder: Path) -> Result | None:
        options = self.options
        try:
            if not options.replay:
                with self.jobs_for(case):
                    if not self.cancelled.is_set():
                        trace(case, folder, options.memtrace, options.options, self.cancelled)
            if self.cancelled.is_set():
                return None
            result = judge(case, folder, options.memtrace)
        except (Failure, OSError, subprocess.SubprocessError) as failure:
            print(f"{folder.name:<37}FAILED: {failure}\n", end="", flush=True)
            return None
        print(run_line(folder.name, result) + "\n", end="", flush=True)
        return result

    def run_all(self, runs: list[tuple[Case, Path]]) -> list[Result | None]:
        with ThreadPoolExecutor(self.options.jobs) as pool:
            try:
                return list(pool.map(lambda run: self.run(*run), runs))
            finally:
                self.cancelled.set()


def main(arguments: Sequence[str]) -> int:
    options, cases = parse(arguments)
    if options.list:
        print("\n".join(case.name + " (--long)" * case.long for case in cases))
        return 0
    with tempfile.TemporaryDirectory(prefix="memtrace-bench.") as scratch:
        root = (options.keep or options.replay or Path(scratch)).absolute()
        if options.replay:
            runs = [(case, found.parent) for case in cases
                    for found in sorted(root.glob(f"{case.name}.*/{RECORDING}"))]
        else:
            runs = [(case, root / f"{case.name}.{number + 1}")
                    for number in range(options.runs) for case in cases]
        if not runs:
            print(f"{root} has no recording of these rows")
            return 1
        results = Runner(options).run_all(runs)

    judged = [(case, result) for (case, _), result in zip(runs, results) if result]
    print(f"\n{HEADING}")
    for row in cases:
        if own := [result for case, result in judged if case == row]:
            print(row_line(row.name, own))
    for name, kinds in (("all that grow", [False]), ("all that are healthy", [True]),
                        ("total", [False, True])):
        print(row_line(name, [result for case, result in judged if case.is_healthy in kinds],
                       with_sizes=False))
    print("\n".join(size_lines([result for _, result in judged])))
    if len(judged) < len(runs):
        print(f"{len(runs) - len(judged)} runs FAILED")
    return int(any(not result or result.verdict.outcome == Outcome.MISLED for result in results))
