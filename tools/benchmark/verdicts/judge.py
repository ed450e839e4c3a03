"""Compares what memtrace said of one run with the truth."""

import contextlib
import enum
import json
import math
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from ..processes import output_of
from ..tracers import Document
from .run import INTERVALS, RECORDING, TRUTH, passes_leak_check
from .table import FRAGMENTATION, Case
from .truth import Truth

# A function with this part of the growth must have its true size. In a server, a suspect that is no
# culprit misleads from this part on.
LARGE_SHARE = 0.1
# The stacks of a culprit must be given this part of its growth.
MOST = 0.5


class Outcome(enum.Enum):
    RIGHT = "R"
    MISSED = "."  # it says less than the truth
    MISLED = "X"  # it says something that is false


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str = ""


@dataclass(frozen=True)
class Size:
    """An estimate and its range, each divided by the truth."""
    figure: str
    ratio: float
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high / self.low if self.low > 0 else math.inf

    @property
    def holds_truth(self) -> bool:
        # The truth is read ten times a second, and so is a little uncertain itself.
        return self.low <= 1.015 and self.high >= 0.985


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    trail: str  # the outcome of each interval
    seconds: float | None  # from when every verdict was right
    flaps: int  # how often a right verdict was taken back
    sizes: list[Size]
    # Few of either mean that the machine had no CPU time to spare.
    scans: int
    windows: int


def calls(stack: Document) -> list[str]:
    return [frame["function"] or "?" for frame in stack["frames"] if not frame.get("label")]


def stacks_of(culprit: str, stacks: list[Document]) -> list[Document]:
    return [stack for stack in stacks
            if any(re.search(rf"\b(?:{culprit})", call) for call in calls(stack))]


def false_suspects(case: Case, truth: Truth, suspects: list[Document]) -> list[Document]:
    true = [stack for culprit in case.culprits for stack in stacks_of(culprit, suspects)]
    least = LARGE_SHARE * sum(map(truth.rate, case.culprits)) if case.is_server else 0
    # Growth without a stack accuses nobody, but a healthy program has none.
    return [stack for stack in suspects
            if stack not in true and (calls(stack) or case.is_healthy) and
            stack["growth_per_second"] >= least]


def what_is_lacking(case: Case, truth: Truth, diagnosis: Document,
                    suspects: list[Document]) -> str | None:
    if diagnosis.get("cause") not in case.causes:
        return f"the cause is {diagnosis.get('cause')}"
    for culprit in case.culprits:
        stacks = stacks_of(culprit, suspects)
        if not stacks:
            return f"{culprit} is no suspect"
        share = sum(stack["growth_per_second"] for stack in stacks) / truth.rate(culprit)
        if share < MOST:
            return f"{culprit} is given {share:.0%} of its growth"
    if case.holder and case.holder not in json.dumps([diagnosis, suspects]):
        return f"{case.holder} is not named"
    return None


def verdict_of(case: Case, truth: Truth, document: Document, suspects: list[Document]) -> Verdict:
    diagnosis = document.get("diagnosis") or {}
    cause = diagnosis.get("cause")
    for stack in false_suspects(case, truth, suspects):
        return Verdict(Outcome.MISLED, f"it suspects {' < '.join(calls(stack)[:4]) or 'a label'}")
    if case.in_child:
        if re.search(rf"\b{truth.pid}\b", diagnosis.get("summary") or "") and diagnosis["next"]:
            return Verdict(Outcome.RIGHT)
        return Verdict(Outcome.MISLED if cause == "none" else Outcome.MISSED,
                       "the child and a command are not named")
    if cause not in (*case.causes, None) and (cause != "unexplained" or case.is_healthy):
        return Verdict(Outcome.MISLED, f"the cause is {cause}")
    lack = what_is_lacking(case, truth, diagnosis, suspects)
    return Verdict(Outcome.MISSED, lack) if lack else Verdict(Outcome.RIGHT)


def size_of(figure: str, stacks: list[Document], field: str, true: float) -> Size:
    """The ends of several stacks' ranges are added up, as a reader would."""
    def total(end: str | None) -> float:
        return float(sum(stack.get("ranges", {}).get(field, {}).get(end, stack[field]) or 0
                         for stack in stacks)) / true
    return Size(figure, total(None), total("low"), total("high"))


def sizes_of(case: Case, truth: Truth, leaks: Document, live: Document) -> list[Size]:
    sizes = []
    diagnosis = leaks.get("diagnosis") or {}
    growth = sum(map(truth.rate, case.culprits))
    if case.causes == FRAGMENTATION:
        growth = truth.anonymous_rate()
        if diagnosis.get("cause") in FRAGMENTATION:
            sizes.append(size_of("growth", [diagnosis], "growth_per_second", growth))
    for culprit in case.culprits:
        if case.in_child or truth.rate(culprit) < LARGE_SHARE * growth:
            continue
        if suspects := stacks_of(culprit, leaks["stacks"]):
            sizes.append(size_of("rate", suspects, "growth_per_second", truth.rate(culprit)))
        if case.has_live:
            sizes.append(size_of("live", stacks_of(culprit, live["stacks"]), "actual",
                                 truth.added(culprit)))
    return sizes


def count_scans(recording: Path) -> int:
    with contextlib.closing(sqlite3.connect(f"{recording.as_uri()}?mode=ro", uri=True)) as database:
        return int(database.execute("select count(*) from scan").fetchone()[0])


def judge(case: Case, folder: Path, memtrace: str) -> Result:
    leaks, live = (json.loads(output_of(memtrace, "report", str(folder / RECORDING), "--json",
                                        "--view", view, "-T", "0")) for view in ("leaks", "live"))
    truth = Truth(folder / TRUTH, leaks)
    verdict = verdict_of(case, truth, leaks, leaks["stacks"])
    if case.is_healthy and verdict.outcome != Outcome.MISLED and \
            not passes_leak_check(folder, memtrace):
        verdict = Verdict(Outcome.MISLED, "it fails --fail-on-leak 0")

    intervals = [json.loads(line) for line in (folder / INTERVALS).read_text().splitlines()]
    trail = "".join(verdict_of(case, truth, interval, interval["leaks"] or []).outcome.value
                    for interval in intervals)
    ends = [interval["end_ns"] for interval in intervals] + [leaks["end_ns"]]
    seconds = ends[len(trail.rstrip("R"))] / 1e9 if verdict.outcome == Outcome.RIGHT else None
    flaps = len(re.findall("R[^R]", trail + verdict.outcome.value))
    return Result(verdict, trail, seconds, flaps, sizes_of(case, truth, leaks, live),
                  count_scans(folder / RECORDING), leaks["windows"] or 0)
