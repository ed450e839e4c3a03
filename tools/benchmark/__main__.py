"""Selects rows, measures them and prints their figures."""

import argparse
import fnmatch
import importlib
import os
import pkgutil
import platform
import signal
import subprocess
import sys

from .figures import Row, Settings
from .processes import Failure
from .verdicts import command as verdicts


def find_rows() -> list[Row]:
    """The ROWS of each module of this package that has some."""
    modules = [importlib.import_module(f".{found.name}", __package__)
               for found in pkgutil.iter_modules([os.path.dirname(__file__)])
               if found.name != "__main__"]
    return [row for module in modules for row in getattr(module, "ROWS", ())]


def describe_machine() -> str:
    with open("/proc/cpuinfo", encoding="utf-8") as lines:
        models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return f"Linux {platform.release()}, {os.cpu_count()} cores, {models[0] if models else ''}"


def main() -> int:
    # Unwinds like Ctrl-C, which ends the processes of the current row.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.argv[1:2] == ["verdicts"]:
        return verdicts.main(sys.argv[2:])
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        epilog="Exits 1 when a row fails to run or misses its target. For how often the diagnosis "
               "is right, see tools/bench verdicts --help.")
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="ROW",
                        help="a row's name, its start, or a pattern with *; default: all")
    parser.add_argument("--list", action="store_true", help="print the rows' names")
    parser.add_argument("--runs", type=int, default=5, help="runs behind each median (5)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the work of a run (1)")
    parser.add_argument("--long", action="store_true",
                        help="include the rows that take many minutes each")
    parser.add_argument("--trials", type=int, default=20,
                        help="runs behind each rate of success (20)")
    parser.add_argument("--jobs", type=int, default=1,
                        help="trials of a long row at a time; each needs a core (1)")
    parser.add_argument("--stretch", type=float, default=3,
                        help="seconds of each traced or untraced stretch (3)")
    parser.add_argument("--soak", type=float, default=20, metavar="MINUTES",
                        help="length of the soak, which keeps a tenth of it (20)")
    options = parser.parse_args()
    if min(options.runs, options.trials, options.jobs) < 1 or \
            min(options.scale, options.stretch, options.soak) <= 0:
        parser.error("--runs, --trials, --jobs, --scale, --stretch and --soak must be positive")

    rows = [row for row in find_rows()
            if any(fnmatch.fnmatch(row.name, pattern + "*") for pattern in options.patterns)]
    if not rows:
        parser.error("no such row: see --list")
    if options.list:
        print("\n".join(row.name + " (--long)" * row.long for row in rows))
        return 0
    rows = [row for row in rows if options.long or not row.long]
    if not rows:
        parser.error("these rows are long: add --long")
    settings = Settings(options.runs, options.scale, options.trials, options.jobs, options.stretch,
                        options.soak * 60)

    print(f"{describe_machine()}; medians of {options.runs} runs")
    good = True
    for row in rows:
        print(f"\n{row.name}", flush=True)
        try:
            for figure in row.measure(settings):
                print(f"  {figure}", flush=True)
                good = good and figure.met
        except (Failure, OSError, subprocess.SubprocessError) as failure:
            print(f"  FAILED: {failure}", flush=True)
            good = False
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
