"""The slow spells that a busy process logs of itself, as in tools/workloads/slow_spells.h."""

import struct
import time
from dataclasses import dataclass

from .processes import Lab
from .workloads import Busy, Environment

INTERRUPT, STOP, SLOW = range(3)
HEADER = struct.Struct("7Q")  # a count and the lost nanoseconds for each kind, and the log's length
SPELL = struct.Struct("2Q")


@dataclass(frozen=True)
class Period:
    seconds: float
    counts: list[int]  # by kind, as the next
    lost_seconds: list[float]
    spells: list[tuple[float, int]]  # the seconds and the kind of each but the interrupts

    def lengths(self, kind: int) -> list[float]:
        return sorted(seconds for seconds, each in self.spells if each == kind)

    def lost_share(self, kind: int) -> float:
        return self.lost_seconds[kind] / self.seconds

    def interrupt_rate(self) -> float:
        return self.counts[INTERRUPT] / self.seconds


class TimedBusy(Busy):
    def __init__(self, lab: Lab, environment: Environment, *options: str) -> None:
        self.log = lab.directory / "spells"
        super().__init__(lab, environment, "--spells", str(self.log), *options)

    def header(self) -> tuple[int, ...]:
        with self.log.open("rb") as log:
            return HEADER.unpack(log.read(HEADER.size))

    def watch(self, seconds: float) -> Period:
        began, before = time.monotonic(), self.header()
        time.sleep(seconds)
        taken, after = time.monotonic() - began, self.header()
        rises = [new - old for new, old in zip(after, before)]
        with self.log.open("rb") as log:
            log.seek(HEADER.size + SPELL.size * before[-1])
            spells = SPELL.iter_unpack(log.read(SPELL.size * rises[-1]))
        return Period(taken, rises[0:6:2], [ns / 1e9 for ns in rises[1:6:2]],
                      [(ns / 1e9, kind) for ns, kind in spells])
