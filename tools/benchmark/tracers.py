"""memtrace and its peers."""

import json
import os
import re
import shutil
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .processes import PATIENCE_S, Failure, Lab, Process, output_of

MEMTRACE = "build/memtrace"
HEAPTRACK_PRELOAD = "/usr/lib/heaptrack/libheaptrack_preload.so"
LIBRARIES = {"glibc": "libc.so.6", "jemalloc": "libjemalloc.so.2",
             "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2"}
ALLOCATORS = ("glibc", "jemalloc")  # those that every kind of row is measured on

Document = dict[str, Any]


class Memtrace:
    """Attached to a process or a cgroup, and tracing, once it is made."""

    def __init__(self, lab: Lab, target: Process | Path, *options: str,
                 heap: str | None = "exact", without: str = "") -> None:
        self.recording = str(lab.directory / f"{len(lab.processes)}.db")
        self.json = lab.directory / f"{len(lab.processes)}.json"
        mode = ["--heap", heap] if heap else []
        subject = ["--cgroup", str(target)] if isinstance(target, Path) else ["-p", str(target.pid)]
        self.process = lab.start([MEMTRACE, *subject, *mode,
                                  "-o", self.recording, "--json", str(self.json), *options],
                                 {"MEMTRACE_WITHOUT": without} if without else {})
        self.process.wait_for("memtrace: tracing")

    def intervals(self) -> int:
        return self.json.read_bytes().count(b"\n") if self.json.exists() else 0

    def wait_intervals(self, count: int) -> None:
        goal = self.intervals() + count
        self.process.wait_until(lambda: self.intervals() >= goal, "interval")

    def finish(self) -> dict[str, int]:
        """Gives the totals. A run that dropped work must not pass for a fast one."""
        self.process.interrupt()
        summary = self.report()
        if summary["losses"]:
            raise Failure(f"memtrace lost events: {summary['losses']}")
        totals: dict[str, int] = summary["totals"]
        return totals

    def run_for(self, seconds: float) -> None:
        time.sleep(seconds)
        self.finish()

    def report(self, *selection: str) -> Document:
        report: Document = json.loads(
            output_of(MEMTRACE, "report", self.recording, "--json", *selection))
        return report


def site_of(stack: Document) -> str:
    return str(stack["frames"][0]["function"])


def stated_overhead(report: Document) -> float:
    return float(report["overhead"])


def private_library(lab: Lab, allocator: str) -> Path:
    """A copy that only our workload maps, since bpftrace probes a file in every process."""
    name = LIBRARIES[allocator]
    source = output_of("gcc", f"-print-file-name={name}").strip()
    return Path(shutil.copyfile(source, lab.directory / name))


def preloading(lab: Lab, allocator: str) -> dict[str, str]:
    return {"LD_PRELOAD": str(private_library(lab, allocator))}


class Bpftrace:
    """The same job as far as bpftrace can do it: it unwinds by frame pointers."""

    def __init__(self, lab: Lab, library: Path, allocate: str, frees: Sequence[str]) -> None:
        if library.parent != lab.directory:
            raise Failure(f"{library} is not a private copy")
        free_probes = ", ".join(f"uprobe:{library}:{name}" for name in frees)
        script = f"""
            uprobe:{library}:{allocate} {{ @asked[tid] = arg0; }}
            uretprobe:{library}:{allocate} /@asked[tid]/ {{
                @size[retval] = @asked[tid];
                $stack = ustack;
                @owner[retval] = $stack;
                @allocated[$stack] = sum(@asked[tid]);
                @calls = count();
                delete(@asked[tid]);
            }}
            {free_probes} /@size[arg0]/ {{
                @freed[@owner[arg0]] = sum(@size[arg0]);
                delete(@size[arg0]);
                delete(@owner[arg0]);
            }}
            interval:ms:200 {{ if (!@live) {{ @live = 1; printf("probes are live\\n"); }} }}
        """
        self.process = lab.start(["bpftrace", "-B", "none", "-e", script],
                                 {"BPFTRACE_MAP_KEYS_MAX": "200000",
                                  "BPFTRACE_NO_USER_SYMBOLS": "1"})
        self.process.wait_for("probes are live")

    def finish(self) -> int:
        """Gives the number of allocations that it saw."""
        # It misses a signal that comes while it is not waiting for events.
        self.process.interrupt(again_after=10)
        calls = re.search(r"@calls: (\d+)", self.process.output())
        return int(calls[1]) if calls else 0


class Perf:
    """`perf record --call-graph dwarf`, sampling once it is made."""

    def __init__(self, lab: Lab, target: Process, frequency: int) -> None:
        self.recording = lab.directory / f"{len(lab.processes)}.perf"
        control = self.recording.with_suffix(".control")
        os.mkfifo(control)
        self.process = lab.start(["perf", "record", "--call-graph", "dwarf", "-F", str(frequency),
                                  "-p", str(target.pid), "-o", str(self.recording),
                                  "--no-buildid-cache", "-D", "-1", "--control", f"fifo:{control}"])
        self.process.wait_for("Events disabled")
        control.write_text("enable\n")
        self.process.wait_for("Events enabled")

    def finish(self) -> None:
        self.process.child.send_signal(signal.SIGINT)
        self.process.child.wait(PATIENCE_S)
        if not re.search(r"\(\d+ samples\)", self.process.output()):
            raise Failure(f"perf recorded nothing:\n{self.process.output()[-2000:]}")


def heaptrack_environment(lab: Lab, library: Path) -> dict[str, str]:
    """Only its part inside the process: the interpreter and compressor that its script adds would
    take cores from the workload."""
    if not Path(HEAPTRACK_PRELOAD).exists():
        raise Failure(f"{HEAPTRACK_PRELOAD} is missing: install heaptrack")
    return {"LD_PRELOAD": f"{HEAPTRACK_PRELOAD} {library}", "DUMP_HEAPTRACK_OUTPUT": "/dev/null"}
