"""CPU sampling beside `perf record --call-graph dwarf` at the same rate."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .budget import TRACED_STRETCHES, Stretches
from .figures import Figure, Row, Settings
from .processes import PATIENCE_S, Failure, Lab, Process, new_lab, output_of
from .tracers import MEMTRACE, Memtrace, Perf
from .workloads import Busy, Redis

FREQUENCIES = (99, 999)
SECONDS = 10
PYTHON_WORK = """
import json, re
print("ready", flush=True)
while True:
    text = json.dumps({str(i): [i, i * 0.5] for i in range(3000)})
    sorted(re.findall("[0-9]+", text)), json.loads(text)
"""


def start_memtrace(lab: Lab, target: Process, frequency: int) -> Memtrace:
    return Memtrace(lab, target, "-q", "-F", str(frequency), heap="off")


def measure_loss(frequency: int, settings: Settings) -> Iterator[Figure]:
    """Alternates stretches as the budget's rows do."""
    samplers: dict[str, Callable[[Lab, Process, int], Memtrace | Perf]] = {
        "memtrace": start_memtrace, "perf": Perf}
    for name, start in samplers.items():
        with new_lab() as lab:
            busy = Busy(lab, None)
            stretches = Stretches([{"rate": busy.rate(settings.stretch)}], [], [])
            for _ in range(max(2, settings.scaled(TRACED_STRETCHES))):
                sampler = start(lab, busy.process, frequency)
                stretches.traced.append({"rate": busy.rate(settings.stretch)})
                sampler.finish()
                stretches.untraced.append({"rate": busy.rate(settings.stretch)})
        change = stretches.change("rate")
        yield Figure(f"throughput lost, {name}", 100 * (1 - change.ratio), "%",
                     1 if name == "memtrace" else None, error=100 * change.error)


def memtrace_once(lab: Lab, target: Process, frequency: int, seconds: float) -> tuple[float, ...]:
    """Gives the samples, the recording's bytes and the seconds from stopping to a flame graph."""
    memtrace = start_memtrace(lab, target, frequency)
    export = (MEMTRACE, "export", memtrace.recording, "--view", "cpu", "-o", "-")
    time.sleep(seconds)
    stopped = time.monotonic()
    memtrace.process.interrupt()
    output_of(*export, "--format", "svg")
    taken = time.monotonic() - stopped
    folded = output_of(*export, "--format", "folded", "--weight", "count")
    samples = sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())
    return samples, Path(memtrace.recording).stat().st_size, taken


def perf_once(lab: Lab, target: Process, frequency: int, seconds: float) -> tuple[float, ...]:
    """The same, but only as far as named stacks, without inlined calls: perf draws nothing itself,
    and both omissions are in its favour."""
    perf = Perf(lab, target, frequency)
    time.sleep(seconds)
    stopped = time.monotonic()
    perf.finish()
    stacks = subprocess.run(["perf", "script", "--no-inline", "-i", str(perf.recording)],
                            check=True, capture_output=True, timeout=PATIENCE_S).stdout
    taken = time.monotonic() - stopped
    return stacks.count(b"\n\n"), perf.recording.stat().st_size, taken


def start_python(lab: Lab) -> Process:
    python = lab.start(["/usr/bin/python3", "-S", "-B", "-c", PYTHON_WORK])
    python.wait_for("ready\n")
    return python


def start_redis(lab: Lab) -> Process:
    redis = Redis(lab)
    lab.start(redis.set_command(10**9))
    return redis.process


def measure_recording(start: Callable[[Lab], Process], frequency: int,
                      settings: Settings) -> Iterator[Figure]:
    runs: dict[str, list[tuple[float, ...]]] = {"memtrace": [], "perf": []}
    for _ in range(settings.runs):
        for name, once in (("memtrace", memtrace_once), ("perf", perf_once)):
            with new_lab() as lab:
                runs[name].append(once(lab, start(lab), frequency, SECONDS * settings.scale))
    results = {name: [statistics.median(column) for column in zip(*each)]
               for name, each in runs.items()}
    for name, (samples, size, taken) in results.items():
        yield Figure(f"{name}, samples", samples / 1000, "k")
        yield Figure(f"{name}, recording", size / 1e6, "MB")
        yield Figure(f"{name}, from stopping to {'stacks' if name == 'perf' else 'a flame graph'}",
                     taken, "s")
    samples, size, taken = (ours / theirs for ours, theirs in zip(*results.values()))
    if samples < 0.5:
        raise Failure("memtrace took too few samples for a fair comparison")
    yield Figure("recording, against perf", size, "x", 1 / 20)
    yield Figure("time, against perf", taken, "x", 1 / 5)


ROWS = [
    *(Row(f"cpu-loss-{frequency}hz", partial(measure_loss, frequency))
      for frequency in FREQUENCIES),
    *(Row(f"cpu-recording-{name}-{frequency}hz", partial(measure_recording, start, frequency))
      for name, start in (("python3", start_python), ("redis", start_redis))
      for frequency in FREQUENCIES),
]
