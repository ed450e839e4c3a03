"""Starts the programs of the table, with the clients that make them grow."""

import glob
import json
import os
import signal
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..processes import Failure, Lab, Process, output_of
from ..tracers import preloading
from ..workloads import PYTHON, SMALL_OBJECTS, Busy, Redis

SERVERS = [PYTHON, "-B", "tools/workloads/growth/servers.py"]
NOBODY = 65534


@dataclass(frozen=True)
class Setting:
    lab: Lab
    allocator: str
    is_healthy: bool
    seconds: int
    truth: Path

    @property
    def twin(self) -> list[str]:
        return ["--healthy"] if self.is_healthy else []

    def attach_to(self, pid: int) -> list[str]:
        return ["-d", str(self.seconds), "-p", str(pid)]


@dataclass(frozen=True)
class Target:
    arguments: list[str]  # memtrace's last ones
    # Called often during the run, for a program that does not write its own truth.
    write_truth: Callable[[], None] = lambda: None
    stop: Callable[[], None] = lambda: None


Starter = Callable[[Setting], Target]


def growth(*scenario: str, launched: bool = False) -> Starter:
    def start(setting: Setting) -> Target:
        arguments = [*scenario, *setting.twin, "--truth", str(setting.truth)]
        if launched:
            program = "growth" if setting.allocator == "glibc" else f"growth-{setting.allocator}"
            return Target(["--", f"build/tools/{program}", *arguments,
                           "--seconds", str(setting.seconds)])
        process = setting.lab.start(["build/tools/growth", *arguments],
                                    preloading(setting.lab, setting.allocator))
        process.wait_for("ready\n")
        return Target(setting.attach_to(process.pid))
    return start


def busy(*options: str) -> Starter:
    def start(setting: Setting) -> Target:
        program = Busy(setting.lab, preloading(setting.lab, setting.allocator), *options)

        def write_truth() -> None:
            _, small, large = struct.unpack_from("3Q", program.counters.read_bytes())
            held = {"leak_small": small * Busy.USABLE_BYTES[setting.allocator],
                    "leak_large": large << 20}
            with setting.truth.open("a") as file:
                print(json.dumps({"time": time.time(), "pid": program.process.pid, "held": held}),
                      file=file)

        return Target(setting.attach_to(program.process.pid), write_truth)
    return start


def start_role(setting: Setting, role: str, address: str,
               environment: dict[str, str] | None = None) -> Process:
    process = setting.lab.start([*SERVERS, role, address, str(setting.truth), *setting.twin],
                                environment)
    process.wait_for("ready\n")
    return process


def redis(role: str) -> Starter:
    def start(setting: Setting) -> Target:
        server = Redis(setting.lab, preloading(setting.lab, setting.allocator))
        output_of("redis-cli", "-s", server.socket, "config", "set", "client-output-buffer-limit",
                  "pubsub 0 0 0")
        start_role(setting, role, server.socket)
        return Target(setting.attach_to(server.process.pid))
    return start


def service(setting: Setting) -> Target:
    address = str(setting.lab.directory / "service.sock")
    server = start_role(setting, "service", address, preloading(setting.lab, setting.allocator))
    start_role(setting, "service_load", address)
    return Target(setting.attach_to(server.pid))


def small_objects(scenario: str) -> Starter:
    def start(setting: Setting) -> Target:
        process = setting.lab.start([*SMALL_OBJECTS, scenario, str(setting.truth), *setting.twin],
                                    preloading(setting.lab, setting.allocator))
        process.wait_for("ready\n")
        return Target(setting.attach_to(process.pid))
    return start


def postgres(setting: Setting) -> Target:
    lab = setting.lab
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None)
    if not programs:
        raise Failure("PostgreSQL is missing: install postgresql")
    # It refuses to run as root.
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    home = lab.directory / "postgres"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    lab.directory.chmod(0o711)
    output_of(*as_nobody, f"{programs}/initdb", "--no-sync", "--no-locale", "-A", "trust", "-U",
              "bench", str(home / "data"))
    server = lab.start([*as_nobody, f"{programs}/postgres", "-D", str(home / "data"), "-F", "-h",
                        "", "-k", str(home)], preloading(lab, setting.allocator))
    server.wait_for("ready to accept connections")
    start_role(setting, "postgres_relations", str(home))
    backend = json.loads(setting.truth.read_text().partition("\n")[0])["pid"]

    # Its children leave its process group, and a kill would leave its shared memory behind.
    def stop() -> None:
        server.child.send_signal(signal.SIGQUIT)
        server.child.wait()

    return Target(setting.attach_to(backend), stop=stop)
