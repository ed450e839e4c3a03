"""Traces one case, and leaves all that judging it needs in a folder."""

import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from ..processes import PATIENCE_S, Failure, new_lab
from .table import Case
from .targets import Setting

RECORDING = "recording.db"
INTERVALS = "intervals.json"
TRUTH = "truth.json"
OUTPUT = "output.txt"

TRUTH_SECONDS = 0.1


def trace(case: Case, folder: Path, memtrace: str, options: Sequence[str],
          cancelled: threading.Event) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (RECORDING, INTERVALS, TRUTH, OUTPUT):
        (folder / name).unlink(missing_ok=True)
    with new_lab() as lab:
        target = case.start(
            Setting(lab, case.allocator, case.is_healthy, case.seconds, folder / TRUTH))
        try:
            tracer = lab.start([memtrace, "-o", str(folder / RECORDING), "--json",
                                str(folder / INTERVALS), *case.options, *options,
                                *target.arguments])
            for _ in range(round((case.seconds + PATIENCE_S) / TRUTH_SECONDS)):
                target.write_truth()
                if tracer.child.poll() is not None or cancelled.wait(TRUTH_SECONDS):
                    break
            # A signal lets memtrace take its probes out, which a kill leaves to the kernel.
            tracer.child.terminate()
            status = tracer.child.wait(PATIENCE_S)
        finally:
            target.stop()
        (folder / OUTPUT).write_text(tracer.output())
        if status:
            raise Failure(f"memtrace ended with {status}: {tracer.output()[-500:]}")


def passes_leak_check(folder: Path, memtrace: str) -> bool:
    return subprocess.run([memtrace, "report", str(folder / RECORDING), "--fail-on-leak", "0"],
                          capture_output=True, check=False, timeout=PATIENCE_S).returncode == 0
