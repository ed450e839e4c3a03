"""Processes that the benchmark starts, talks to and always ends."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

PATIENCE_S = 300


class Failure(Exception):
    """A row could not be measured."""


class Process:
    """Its output goes to a file, so that it never waits for a reader."""

    def __init__(self, command: Sequence[str], log: Path, environment: Mapping[str, str]) -> None:
        self.name = command[0]
        self.log = log
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, bufsize=0,
                env={**os.environ, **environment}, start_new_session=True)
        self.pid = self.child.pid

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{self.name}: no {what}:\n{self.output()[-2000:]}")
            time.sleep(0.005)

    def wait_for(self, text: str) -> None:
        self.wait_until(lambda: text in self.output(), repr(text))

    def ask(self, line: str) -> str:
        """Sends a line, and gives the next line of output."""
        assert self.child.stdin
        start = len(self.output())
        self.child.stdin.write(f"{line}\n".encode())
        self.wait_until(lambda: "\n" in self.output()[start:], "answer")
        return self.output()[start:].splitlines()[0]

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
        self.child.send_signal(signal.SIGCONT)

    def interrupt(self, again_after: float | None = None) -> None:
        self.child.send_signal(signal.SIGINT)
        if again_after:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.child.wait(again_after)
            self.child.send_signal(signal.SIGINT)
        if self.child.wait(PATIENCE_S) != 0:
            raise Failure(f"{self.name} failed:\n{self.output()[-2000:]}")

    def kill(self) -> None:
        assert self.child.stdin
        if self.child.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.child.wait()
        self.child.stdin.close()


class Lab:
    """The scratch directory and the processes of one run."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.processes: list[Process] = []

    def start(self, command: Sequence[str],
              environment: Mapping[str, str] | None = None) -> Process:
        log = self.directory / f"{len(self.processes)}.log"
        self.processes.append(Process(command, log, environment or {}))
        return self.processes[-1]


@contextlib.contextmanager
def new_lab() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory(prefix="memtrace-bench.") as directory:
        lab = Lab(Path(directory))
        try:
            yield lab
        finally:
            for process in reversed(lab.processes):
                process.kill()


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True,
                          timeout=PATIENCE_S).stdout
